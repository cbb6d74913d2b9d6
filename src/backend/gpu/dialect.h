/* The words in which the walk's kernels are written, as CUDA spells them. Another GPU language
 * needs only its own spelling of these. */
#ifndef MN_DIALECT_H
#define MN_DIALECT_H

/* Two groups fit in a multiprocessor, so that one can work while the other waits. */
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, 2)
#define FORMULA static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define ALIGNED_16 __align__(16)
#define LOCAL_ARRAY __shared__ ALIGNED_16
#define BARRIER() __syncthreads()
#define SET_BITS(word, bits) atomicOr(word, bits)
#define LEADING_ZEROS(word) __clz(word)
#define THREAD ((int)threadIdx.x)
#define GROUP blockIdx.x
#define GROUP_ROW blockIdx.y

#endif
