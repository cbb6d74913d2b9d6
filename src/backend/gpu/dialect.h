/* The words in which the walk's kernels are written, as CUDA spells them. Another GPU language
 * needs only its own spelling of these. */
#ifndef MN_DIALECT_H
#define MN_DIALECT_H

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE)
#define FORMULA static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__ __align__(16)
#define BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP blockIdx.x

#endif
