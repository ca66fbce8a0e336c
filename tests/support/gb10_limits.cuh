// Included before all else (nvcc -include), this gives CUDA code the shared memory of a GB10 on a larger GPU.
#pragma once
#include <cuda_runtime.h>

inline cudaError_t gb10_attribute(int* value, cudaDeviceAttr attribute, int device) {
  if (attribute != cudaDevAttrMaxSharedMemoryPerMultiprocessor) return cudaDeviceGetAttribute(value, attribute, device);
  *value = 102400;
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t gb10_set_attribute(Kernel kernel, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value > 101376) return cudaErrorInvalidValue;
  return cudaFuncSetAttribute(kernel, attribute, value);
}

#define cudaDeviceGetAttribute gb10_attribute
#define cudaFuncSetAttribute gb10_set_attribute
