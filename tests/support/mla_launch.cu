// Prints the shared memory that FlashInfer's FA2 MLA launch asks for with an fp8 cache: without a rotary part, then with
// one. The argument is a multiprocessor's shared memory. The calls to the driver are replaced, so it needs no GPU.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

static int multiprocessor_bytes;

#define cudaGetDevice(device) (*(device) = 0, cudaSuccess)
#define cudaDeviceGetAttribute(value, attribute, device) (*(value) = multiprocessor_bytes, cudaSuccess)
#define cudaFuncSetAttribute(...) cudaSuccess
#define cudaLaunchCooperativeKernel(kernel, grid, block, arguments, bytes, stream) \
  (printf("%zu\n", bytes), (kernel) ? cudaSuccess : cudaErrorInvalidDeviceFunction)

#include <flashinfer/attention/mla.cuh>

int main(int, char** arguments) {
  using namespace flashinfer;
  multiprocessor_bytes = atoi(arguments[1]);
  MLAParams<nv_bfloat16, __nv_fp8_e4m3, nv_bfloat16, int32_t> parameters;
  return mla::BatchMLAPagedAttention<MaskMode::kNone, 512, 0>(parameters, 1, 1, nullptr) ||
         mla::BatchMLAPagedAttention<MaskMode::kNone, 512, 64>(parameters, 1, 1, nullptr);
}
