// Shared owners of device memory, and stages that are called through a base class.
#include <memory>
#include <vector>

#include "support.h"

__global__ void number(unsigned *values) { values[blockIdx.x] = blockIdx.x; }
__global__ void twice(unsigned *values) { values[blockIdx.x] *= 2; }

struct Stage {
    virtual ~Stage() = default;
    virtual void run(unsigned *values, int n) = 0;
};
struct Number : Stage {
    void run(unsigned *values, int n) override { number<<<n, 1>>>(values); }
};
struct Twice : Stage {
    void run(unsigned *values, int n) override { twice<<<n, 1>>>(values); }
};

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 100000);
    unsigned *values;
    CHECK(cudaMalloc(&values, n * sizeof(unsigned)));
    const auto release = [](unsigned *own) { cudaFree(own); };
    std::shared_ptr<unsigned> owner(values, release);
    {
        std::shared_ptr<unsigned> another(owner);
    }
    std::vector<std::unique_ptr<Stage>> stages;
    stages.push_back(std::make_unique<Number>());
    stages.push_back(std::make_unique<Twice>());
    for (auto &stage : stages) stage->run(owner.get(), n);
}
// FAILS IF `another(owner)` BECOMES `another(values, release)`: use-after-free
// FAILS IF `make_unique<Number>` BECOMES `make_unique<Twice>`: uninitialized
