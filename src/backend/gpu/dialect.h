/* The keywords of the shared GPU kernels, as CUDA and OpenCL spell them. */
#ifndef MN_DIALECT_H
#define MN_DIALECT_H

#ifdef __CUDACC__

#define GROUP_SIZE 256 /* LARGEST_GROUP */
#define FORMULA static __device__ __forceinline__
#define KERNEL FORMULA /* see cuda/entry.cuh */
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__ __align__(16)
#define BARRIER() __syncthreads()
#define REJOIN()
#define SET_BITS(word, bits) atomicOr(word, bits)
#define LEADING_ZEROS(word) __clz(word)
#define THREAD_NUMBER threadIdx.x
#define THREAD ((int)THREAD_NUMBER)
#define GROUP blockIdx.x
#define GROUP_ROW blockIdx.y

template <int COUNT> struct alignas(4 * COUNT) Floats { float at[COUNT]; };
typedef Floats<2> Pair;
typedef Floats<4> Quad;

#else /* The host defines GROUP_SIZE. */

#pragma OPENCL FP_CONTRACT OFF
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FORMULA static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define ALIGNED_16 __attribute__((aligned(16)))
#define LOCAL_ARRAY __local ALIGNED_16
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
/* Ends a path with barriers that some groups return before. Without it PoCL sends all threads the
 * way of the first at the path's last branches (github.com/pocl/pocl/pull/2269). */
#define REJOIN() BARRIER()
#define SET_BITS(word, bits) atomic_or(word, bits)
#define LEADING_ZEROS(word) clz(word)
#define THREAD ((int)get_local_id(0))
#define GROUP ((unsigned)get_group_id(0))
#define GROUP_ROW ((unsigned)get_group_id(1))

typedef struct ALIGNED_16 {
  float at[4];
} Quad;

#define fmaf fma
#define fabsf fabs
#define expf exp
#define expm1f expm1
#define logf log
#define log1pf log1p
#define rintf rint
#define sinf sin
#define sqrtf sqrt
#define tanhf tanh

#endif

#endif
