// A producer and a consumer that take turns, round after round.
#include "support.h"

__global__ void produce(unsigned *slots, unsigned round) { slots[threadIdx.x] = round; }
__global__ void consume(const unsigned *slots, unsigned *sums) { sums[threadIdx.x] += slots[threadIdx.x]; }

int main(int argc, char **argv) {
    const int rounds = parse_size(argc, argv, 1, 1000);
    unsigned *slots, *sums, first;
    cudaStream_t producer, consumer;
    cudaEvent_t full, empty;
    CHECK(cudaStreamCreateWithFlags(&producer, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&consumer, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&full));
    CHECK(cudaEventCreate(&empty));
    CHECK(cudaMallocAsync(&slots, 32 * sizeof(unsigned), producer));
    CHECK(cudaMalloc(&sums, 32 * sizeof(unsigned)));
    CHECK(cudaMemsetAsync(sums, 0, 32 * sizeof(unsigned), consumer));
    for (int round = 0; round < rounds; round++) {
        produce<<<1, 32, 0, producer>>>(slots, round);
        CHECK(cudaEventRecord(full, producer));
        CHECK(cudaStreamWaitEvent(consumer, full));
        consume<<<1, 32, 0, consumer>>>(slots, sums);
        CHECK(cudaEventRecord(empty, consumer));
        CHECK(cudaStreamWaitEvent(producer, empty));
    }
    CHECK(cudaFreeAsync(slots, producer));
    while (cudaStreamQuery(consumer) == cudaErrorNotReady) {}
    CHECK(cudaMemcpy(&first, sums, sizeof first, cudaMemcpyDeviceToHost));
    return first;
}
// FAILS IF `CHECK(cudaStreamWaitEvent(producer, empty));` BECOMES ``: missing-sync
// FAILS IF `cudaEventRecord(full, producer)` BECOMES `cudaEventRecord(full, consumer)`: missing-sync
// FAILS IF `sizeof(unsigned), consumer)` BECOMES `sizeof(unsigned))`: missing-sync
// FAILS IF `while (cudaStreamQuery(consumer) == cudaErrorNotReady) {}` BECOMES ``: missing-sync
