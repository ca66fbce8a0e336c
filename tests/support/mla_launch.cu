// Prints the shared memory that FlashInfer's FA2 MLA launch asks for with an fp8 cache, for each argument: the shared
// memory of a multiprocessor. The kernels are compiled and the calls to the driver are replaced, so it needs no GPU.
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

int main(int count, char** arguments) {
  using namespace flashinfer;
  MLAParams<nv_bfloat16, __nv_fp8_e4m3, nv_bfloat16, int32_t> parameters;
  for (int index = 1; index < count; ++index) {
    multiprocessor_bytes = atoi(arguments[index]);
    if (mla::BatchMLAPagedAttention<MaskMode::kNone, 512, ROTARY_WIDTH>(parameters, 1, 1, nullptr)) return 1;
  }
}
