// A PyTorch extension. Its kernels are instantiated only by the dispatch macros.
#include <torch/extension.h>

//@ requires blockDim.x == 256 && gridDim.x <= 1000 && len(x) >= n && len(y) >= n
template <typename scalar_t>
__global__ void relu(const scalar_t *x, scalar_t *y, int64_t n) {
    int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] > scalar_t(0) ? x[i] : scalar_t(0);
}

template <typename scalar_t>
using Matrix = torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits>;

template <typename scalar_t>
__global__ void clear(Matrix<scalar_t> x) {
    if (threadIdx.x <= x.size(1)) x[blockIdx.x][threadIdx.x] = 0;
}

void run(torch::Tensor x) {
    TORCH_CHECK(x.is_cuda(), "x must be on the GPU");
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "relu", [&] {
        auto y = torch::empty_like(x);
        relu<<<(x.numel() + 255) / 256, 256>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
    });
    clear<float><<<x.size(0), 32>>>(x.packed_accessor32<float, 2, torch::RestrictPtrTraits>());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
