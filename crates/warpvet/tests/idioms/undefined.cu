// What the language leaves undefined, though the hardware may not notice.

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && (w == 8 || w == 16)
__global__ void shuffle_width(long *x, int w) {
    long v = __shfl_xor_sync(~0u, x[threadIdx.x], 1, 4);
    for (int group = 2; group <= 32; group *= 2) v ^= __shfl_up_sync(~0u, v, 1, group);
    x[threadIdx.x] = __shfl_sync(~0u, v, 0, w);
}
// FAILS IF `1, 4)` BECOMES `1, 6)`
// FAILS IF `group <= 32` BECOMES `group <= 64`
// FAILS IF `w == 8` BECOMES `w == 0`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 256
__global__ void assumed_alignment(int *x) {
    int *row = (int *)__builtin_assume_aligned(x + 4 * threadIdx.x, 16);
    *(int *)__builtin_assume_aligned(row + 1, 16, 4) = 1;
}
// FAILS IF `x + 4` BECOMES `x + 2`
// FAILS IF `16, 4` BECOMES `16, 8`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 1 && 0 <= n && n < 4
__global__ void atomic_space(int *x, int n) {
    int own = 0;
    atomicAdd(n < 4 ? x : &own, 1);
}
// FAILS IF `n < 4 ?` BECOMES `n < 3 ?`
// FAILS IF `n < 4 ? x : &own` BECOMES `&own`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(s) >= 8 && 0 <= n && n < 2
__global__ void printed_strings(const char *s, int n) {
    const char *const names[] = {"zero", "one"};
    printf("%d%% %s %f %5s %s\n", n, "literal", 1.0, n ? "yes" : "no", __func__);
    printf("%s %s\n", names[n], "literal" + n);
    printf(n ? "one\n" : "%d\n", n);
    printf("%.8s %ld %.*s\n", s, 1L, n + 7, s);
}
// FAILS IF `%.8s` BECOMES `%s`
// FAILS IF `n + 7` BECOMES `n + 8`
// FAILS IF `"literal" + n` BECOMES `"literal" + 8 * n`

__device__ void aim(int **p, int *at) { int own = 0; *p = &own; **p = 1; *p = at; }
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(x) >= 4 && 0 <= n && n < 2
__global__ void scopes(int *x, int n) {
    int outer = 1, *p = &outer;
    { int a[2] = {1, 2}; p = a; x[0] = p[n]; }
    { int b = 2; p = &b; x[1] = *p; }
    aim(&p, &outer);
    for (int i = 0; i < 2; i++) { int c = i; if (n) p = &c; x[2] = *p; p = &outer; }
    *p = ({ int d = n; d + 1; });
    x[3] = outer;
}
// FAILS IF `x[0] = p[n]; }` BECOMES `} x[0] = p[n];`
// FAILS IF `*p = at;` BECOMES ``
// FAILS IF `x[2] = *p; p = &outer;` BECOMES ``

struct Flags { unsigned kind : 3; int delta : 9; bool last : 1; int count; };
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(x) >= 3 && len(out) >= 1 && 0 <= n && n < 4
__global__ void bit_fields(int *x, Flags *out, int n) {
    Flags f, all[4], zeroed = {};
    if (n) f.kind = 1; else f.kind = 2;
    f.delta = -n;
    f.count = 0;
    Flags copy = f;
    x[0] = copy.kind + f.delta + zeroed.last;
    for (int i = 0; i < 4; i++) all[i].last = i == n;
    x[1] = all[n].last;
    f.last = true;
    *out = f;
}
// FAILS IF `else f.kind = 2;` BECOMES ``
// FAILS IF `f.delta = -n;` BECOMES ``
// FAILS IF `zeroed = {}` BECOMES `zeroed`
// FAILS IF `all[n].last` BECOMES `all[n].kind`

struct Pair { int both[2]; __device__ const int *data() const { return both; } };
__device__ const int &least(const int &a, const int &b) { return a < b ? a : b; }
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(x) >= 2
__global__ void temporaries(int *x, int n) {
    const Pair &kept = Pair{{1, n}};
    const int *first = kept.data();
    const int low = least(n & 7, 3), &lower = least(n, low);
    x[0] = *first;
    x[1] = lower;
}
// FAILS IF `kept.data()` BECOMES `Pair{{1, n}}.data()`
// FAILS IF `int low` BECOMES `int &low`
