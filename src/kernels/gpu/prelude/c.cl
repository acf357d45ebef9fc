// The dialect in OpenCL C 1.2, and in CUDA and HIP. docs/internals/gpu-kernels.md says what each name is for.

#ifdef __OPENCL_C_VERSION__

typedef long i64;
typedef unsigned long Word;

#ifdef GROUP
#define ENTRY __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#else
#define ENTRY __kernel void
#endif
#define ON_DEVICE static
#define GLOBAL __global
#define SHARED __local
#define TO_SHARED __local
#define RESTRICT restrict

#define LOCAL_ID int(get_local_id(0))
#define LOCAL_SIZE int(get_local_size(0))
#define GROUP_ID Index(get_group_id(0))
#define GROUP_COUNT Index(get_num_groups(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

#define COMPARE_AND_SWAP(pointer, old, value) atomic_cmpxchg((GLOBAL u32*)(pointer), old, value)
#define HIGH_PRODUCT mul_hi
#define BITS_OF_F32 as_uint
#define F32_OF_BITS as_float
#define F64_OF_BITS as_double

#ifdef USES_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// C has no other way to write a conversion as C++ and GLSL do.
#define int(x) ((int)(x))
#define u32(x) ((u32)(x))
#define i64(x) ((i64)(x))
#define f32(x) ((f32)(x))
#define f64(x) ((f64)(x))
#define Index(x) ((Index)(x))

#else

typedef long long i64;
typedef unsigned long long Word;

#if defined(__CUDACC_RTC__) && defined(EACH) && EACH == 8
// The largest tile must leave registers for a second group.
#define ENTRY extern "C" __global__ void __launch_bounds__(GROUP, 2)
#elif defined(GROUP)
#define ENTRY extern "C" __global__ void __launch_bounds__(GROUP)
#else
#define ENTRY extern "C" __global__ void __launch_bounds__(MOST_ITEMS)
#endif
#define ON_DEVICE static __device__
#define GLOBAL
#define SHARED __shared__
#define TO_SHARED
#define RESTRICT __restrict__

#define LOCAL_ID int(threadIdx.x)
#define LOCAL_SIZE int(blockDim.x)
#define GROUP_ID Index(blockIdx.x)
#define GROUP_COUNT Index(gridDim.x)
#define BARRIER __syncthreads()

#define COMPARE_AND_SWAP(pointer, old, value) atomicCAS((u32*)(pointer), old, value)
#define HIGH_PRODUCT __umulhi
#define BITS_OF_F32 __float_as_uint
#define F32_OF_BITS __uint_as_float
#define F64_OF_BITS(bits) __longlong_as_double(i64(bits))

#endif

#define HAS_INT64
#define AS_WORD(x) ((Word)(x))

typedef unsigned int u32;
typedef float f32;
#ifdef USES_F64
typedef double f64;
#endif

#if INDEX_BITS == 32
typedef int Index;
#else
typedef i64 Index;
#endif

#define STRUCT(name)          \
    typedef struct name name; \
    struct name
#define CONSTANT(name, value) enum { name = value }
#define INOUT

#define HELPER ON_DEVICE inline __attribute__((always_inline))
#define OUTLINED ON_DEVICE __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_FOUR _Pragma("unroll 4")
#define NEVER_UNROLL _Pragma("unroll 1")

#define SQRT_HALF 0.70710678118654752
#define SQRT_8_OVER_PI 1.5957691216057307
#define divided(x, y) ((x) / (y))

typedef GLOBAL unsigned char* Pointer;
#define NO_POINTER ((Pointer)0)
#define MOVED(pointer, count, size_bits) ((pointer) + i64(count) * (1 << (size_bits)))
#define F32_AT(pointer, at) ((GLOBAL f32*)(pointer))[at]
#define F64_AT(pointer, at) ((GLOBAL f64*)(pointer))[at]
#define U32_AT(pointer, at) ((GLOBAL u32*)(pointer))[at]
#define WORD_AT(pointer, at) ((GLOBAL Word*)(pointer))[at]

HELPER u32 load_u8(Pointer data, Index at) { return data[at]; }
HELPER u32 load_u16(Pointer data, Index at) { return ((GLOBAL unsigned short*)data)[at]; }
HELPER void store_u8(Pointer data, Index at, u32 bits) { data[at] = (unsigned char)bits; }
HELPER void store_u16(Pointer data, Index at, u32 bits) { ((GLOBAL unsigned short*)data)[at] = (unsigned short)bits; }

#define IN_SHARED(place, at) (place)[at]
#define INDEX_IN_SHARED(place, at) (place)[at]
#ifdef SHARED_ELEMENTS
typedef TO_SHARED T* Shared;
#define ELEMENT_ARRAY SHARED T shared_elements[SHARED_ELEMENTS] __attribute__((aligned(16)));
#else
#define ELEMENT_ARRAY
#endif
#ifdef SHARED_INDICES
typedef TO_SHARED Index* SharedIndices;
#define INDEX_ARRAY SHARED Index shared_indices[SHARED_INDICES] __attribute__((aligned(16)));
#else
#define INDEX_ARRAY
#endif

#define INPUT_PARAMETERS(name) GLOBAL const unsigned char *RESTRICT name##_buffer, i64 name##_offset,
#define OUTPUT_PARAMETERS(name) Pointer name##_buffer, i64 name##_offset,
#define FIRST_ELEMENT(name) const Pointer name = (Pointer)name##_buffer + name##_offset;
#define KERNEL(name, Parameters)                                                     \
    ENTRY muster_##name(BUFFERS(INPUT_PARAMETERS, OUTPUT_PARAMETERS) Parameters p) { \
        BUFFERS(FIRST_ELEMENT, FIRST_ELEMENT) ELEMENT_ARRAY INDEX_ARRAY
#define END_OF_KERNEL }
