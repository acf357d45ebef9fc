// All that differs between OpenCL C 1.2 on one side, and CUDA and HIP on the other.
//
// A text that works for only one size of group defines GROUP. The others take any power of two up to MOST_ITEMS.

#ifdef __OPENCL_C_VERSION__

typedef long i64;
typedef unsigned long u64;

#ifdef GROUP
#define KERNEL(name) __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void muster_##name
#else
#define KERNEL(name) __kernel void muster_##name
#endif
#define ON_DEVICE static
#define GLOBAL __global
#define SHARED __local     // declares an array, in the entry function
#define IN_SHARED __local  // qualifies a pointer to one
#define RESTRICT restrict

#define LOCAL_ID ((int)get_local_id(0))
#define LOCAL_SIZE ((int)get_local_size(0))
#define GROUP_ID ((Index)get_group_id(0))
#define GROUP_COUNT ((Index)get_num_groups(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

#define COMPARE_AND_SWAP atomic_cmpxchg
#define HIGH_PRODUCT mul_hi
#define BITS_OF_F32 as_uint
#define F32_OF_BITS as_float
#define F64_OF_BITS as_double

#else

typedef long long i64;
typedef unsigned long long u64;

#ifdef GROUP
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(GROUP) muster_##name
#else
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(MOST_ITEMS) muster_##name
#endif
#define ON_DEVICE static __device__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define RESTRICT __restrict__

#define LOCAL_ID ((int)threadIdx.x)
#define LOCAL_SIZE ((int)blockDim.x)
#define GROUP_ID ((Index)blockIdx.x)
#define GROUP_COUNT ((Index)gridDim.x)
#define BARRIER __syncthreads()

#define COMPARE_AND_SWAP atomicCAS
#define HIGH_PRODUCT __umulhi
#define BITS_OF_F32 __float_as_uint
#define F32_OF_BITS __uint_as_float
#define F64_OF_BITS __longlong_as_double

#endif

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef float f32;

// Counts elements.
#if INDEX_BITS == 32
typedef int Index;
#else
typedef i64 Index;
#endif

// Only what is inlined can take the address of the kernel's parameters without their being copied for each item.
// A helper fills a struct through a pointer: returning one leaves a marker in the code that Oclgrind does not know.
#define HELPER ON_DEVICE inline __attribute__((always_inline))
#define OUTLINED ON_DEVICE __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define ALIGNED __attribute__((aligned(16)))

// A binding as parameters of the kernel, and as a pointer to its first element, which is null if it is absent.
#define INPUT(name) GLOBAL const u8 *RESTRICT name##_buffer, i64 name##_offset
#define OUTPUT(name) GLOBAL u8 *name##_buffer, i64 name##_offset
#define READ(Type, name) ((GLOBAL const Type*)(name##_buffer + name##_offset))
#define WRITE(Type, name) ((GLOBAL Type*)(name##_buffer + name##_offset))

// Deals the numbers below `count` out to the items of the grid, neighbours to neighbours.
#define FOR_EACH(i, count) \
    for (Index i = GROUP_ID * LOCAL_SIZE + LOCAL_ID; i < (Index)(count); i += GROUP_COUNT * LOCAL_SIZE)

#define POSITIVE_INFINITY F32_OF_BITS(0x7f800000u)
#define NOT_A_NUMBER F32_OF_BITS(0x7fc00000u)

HELPER Index lesser(Index a, Index b) { return a < b ? a : b; }
HELPER f32 scalar_f32(u64 bits) { return F32_OF_BITS((u32)bits); }
