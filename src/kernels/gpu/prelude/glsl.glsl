// The dialect in Vulkan's GLSL. The driver puts the version first, and then DEVICE_ITEMS and those of HAS_INT64,
// HAS_SMALL_STORAGE, PRESERVES_NAN_32, PRESERVES_NAN_64 and CUTS_LOOPS that apply.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_spirv_intrinsics : require
#ifdef HAS_SMALL_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#ifdef HAS_INT64
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#define Word uint64_t
#define i64 int64_t
#define AS_WORD(x) Word(x)
#define F64_OF_BITS uint64BitsToDouble
#else
// The low half is first, which is the one that a conversion to int takes.
#define Word uvec2
#define i64 uvec2
#define F64_OF_BITS packDouble2x32
#endif

// SignedZeroInfNanPreserve, without which a compiler may assume that there are none.
#ifdef PRESERVES_NAN_32
spirv_execution_mode(capabilities = [4466], 4461, 32);
#endif
#if defined(PRESERVES_NAN_64) && defined(USES_F64)
spirv_execution_mode(capabilities = [4466], 4461, 64);
#endif

#define u32 uint
#define f32 float
#define f64 double
#if INDEX_BITS == 32
#define Index int
#else
#define Index i64
#endif

#define STRUCT(name) struct name
#define CONSTANT(name, value) const int name = value
#define INOUT inout

#define HELPER
#define OUTLINED
#define UNROLL [[unroll]]
#define UNROLL_BY_FOUR
#define NEVER_UNROLL [[dont_unroll]]

#ifdef GROUP
const int LOCAL_SIZE = GROUP;
#else
const int LOCAL_SIZE = min(MOST_ITEMS, DEVICE_ITEMS);
#endif
layout(local_size_x = LOCAL_SIZE) in;

// A launch may take several dispatches.
layout(push_constant) uniform Dispatch {
    uvec2 loops_were_cut;  // an address
    u32 first_group;
    u32 group_count;
} dispatch;

#define LOCAL_ID int(gl_LocalInvocationID.x)
#define GROUP_ID Index(dispatch.first_group + gl_WorkGroupID.x)
#define GROUP_COUNT Index(dispatch.group_count)
#define BARRIER barrier()

#define COMPARE_AND_SWAP(pointer, old, value) atomicCompSwap(U32Reference(pointer).element, old, value)
#define BITS_OF_F32 floatBitsToUint
#define F32_OF_BITS uintBitsToFloat

u32 HIGH_PRODUCT(u32 a, u32 b) {
    u32 high, low;
    umulExtended(a, b, high, low);
    return high;
}

#define SQRT_HALF 0.70710678118654752lf
#define SQRT_8_OVER_PI 1.5957691216057307lf

#define IN_SHARED(place, at) element_array[(place) + (at)]
#define INDEX_IN_SHARED(place, at) index_array[(place) + (at)]
#define Shared int
#define SharedIndices int
#ifdef SHARED_ELEMENTS
shared T element_array[SHARED_ELEMENTS];
const Shared shared_elements = 0;
#endif
#ifdef SHARED_INDICES
shared Index index_array[SHARED_INDICES];
const SharedIndices shared_indices = 0;
#endif

#define ADDRESS(name) Pointer name##_address;
#define FIRST_ELEMENT(name) const Pointer name = name##_address;
#define KERNEL(name, Parameters)                                                             \
    layout(std430, binding = 0) uniform Launch { BUFFERS(ADDRESS, ADDRESS) Parameters p; }; \
    void main() {                                                                            \
        BUFFERS(FIRST_ELEMENT, FIRST_ELEMENT)

#ifdef CUTS_LOOPS
// Once an item's loops have made 65,535 rounds in all, Mesa's software renderer ends each after one. So does this one.
#define END_OF_KERNEL                                                               \
        u32 rest = dispatch.group_count | 0x80000000u;                              \
        NEVER_UNROLL do rest >>= 8; while (rest > 1);                               \
        if (rest > 1) U32Reference(dispatch.loops_were_cut).element = 1;            \
    }
#else
#define END_OF_KERNEL }
#endif
