// The audit's kernels. A line that uses these macros is appended for each function.
typedef unsigned long long u64;

__device__ float operand(float, u64 bits) { return __uint_as_float(bits); }
__device__ double operand(double, u64 bits) { return __longlong_as_double(bits); }
__device__ unsigned short operand(unsigned short, u64 bits) { return bits; }
__device__ u64 bits_of(float value) { return __float_as_uint(value); }
__device__ u64 bits_of(double value) { return __double_as_longlong(value); }
__device__ u64 bits_of(unsigned short value) { return value; }

#define INSTRUCTION(name, T, text, constraint)                       \
    __device__ T name(T x) {                                         \
        asm(text " %0, %1;" : "=" constraint(x) : constraint(x));    \
        return x;                                                    \
    }

#define EVALUATE(name, T, call)                                                        \
    extern "C" __global__ void name(const u64 *operands, u64 *results, u64 count) {    \
        u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;                            \
        if (i >= count)                                                                \
            return;                                                                    \
        const u64 *own = operands + 3 * i;                                             \
        T x = operand((T)0, own[0]), y = operand((T)0, own[1]), z = operand((T)0, own[2]); \
        results[i] = bits_of((T)call);                                                 \
    }

// Rises with the value, and is never 0.
__device__ unsigned rank_of(float value) {
    unsigned size = __float_as_uint(value) & 0x7fffffff;
    return signbit(value) ? 0x80000000 - size : 0x80000000 + size;
}

// Keeps the operand with the highest score on each count: the greatest and least result, the error
// in ulps, the absolute error, a wrong class, a wrong sign, and NaN.
__device__ void score(u64 (&worst)[COUNTS], unsigned place, float given, double exact) {
    float wanted = exact;
    unsigned a = rank_of(given), b = rank_of(wanted);
    bool is_number = !isnan(given), are_numbers = is_number && !isnan(wanted);
    float error = fabs(given - exact);
    unsigned scores[COUNTS] = {
        is_number ? a : 0,
        is_number ? ~a : 0,
        are_numbers ? (a > b ? a - b : b - a) : 0,
        isnan(error) ? 0 : __float_as_uint(error),
        isnan(given) != isnan(wanted) || isinf(given) != isinf(wanted),
        are_numbers && (given < 0 ? exact >= 0 : given > 0 && exact <= 0),
        !is_number,
    };
#pragma unroll
    for (int k = 0; k < COUNTS; k++) {
        u64 key = (u64)scores[k] << 32 | place;
        worst[k] = key > worst[k] ? key : worst[k];
    }
}

// A block takes one bucket, given by its first and last bit patterns.
#define SWEEP(name, call, reference)                                                \
    extern "C" __global__ void name(const unsigned *buckets, u64 *results) {        \
        unsigned first = buckets[2 * blockIdx.x], last = buckets[2 * blockIdx.x + 1]; \
        u64 worst[COUNTS] = {};                                                     \
        for (unsigned i = threadIdx.x; i <= last - first; i += blockDim.x) {        \
            float x = __uint_as_float(first + i);                                   \
            score(worst, i, call, reference((double)x));                            \
        }                                                                           \
        for (int k = 0; k < COUNTS; k++)                                            \
            atomicMax(&results[COUNTS * blockIdx.x + k], worst[k]);                 \
    }
