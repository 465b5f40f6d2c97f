__host__ __device__ constexpr int twice(int v)
{
    //@ assert v < 1000
    return 2 * v;
}
static_assert(twice(2) == 4, "a marker leaves a function constant");

__global__ void statements(int *x, int n)
{
    __shared__ int count;
    __shared__ bool done;
    __shared__ int tile[4][8];
    int i = threadIdx.x, unset;
    //@ assume i < n && blockIdx.y == 0
    if (i > 1)
        //@ assert i >= 2
        if (i > 5) x[0] = 1;
        else x[1] = 2;
    else //@ assert i <= 1
        x[2] = twice(i);
    if (n > 3) unset = 1;
    //@ assert n > 3 ==> unset == 1
    //@ assert count >= 0 && !done && tile[1][i] == old(x[i])
    n /= 2;
    //@ assert n <= old(n)
    switch (n) {
    case 1: //@ assert n == 1
        break;
    }
    [&] { //@ assert i >= 0
    }();
}

__global__ void loops(int *x, int n)
{
    //@ invariant 0 <= i
    //@ invariant i <= n || n < 0
#pragma unroll
    for (int i = 0; i < n; i++) x[i] = i + 1;
    int j = 0;
#pragma unroll 2
    //@ assert j == 0
    //@ invariant j <= 8
    while (j < 8) j += 2;
    //@ invariant j >= 8
    do x[j] = 0; while (++j < n);
    if (n > 0)
        //@ invariant j > 0
        for (;;) if (x[j++]) break;
}

#define DISPATCH(...) do { __VA_ARGS__ } while (0)
#define FOR(i, n) for (int i = 0; i < (n); i++)
struct View {
    int n;
    int *data;
    __device__ int &at(int i) const
    {
        //@ assert i < n && len(data) > i
        return data[i];
    }
};

__global__ void macros_and_methods(View view)
{
    DISPATCH(view.data[0] = 1;
             //@ assert view.n > 0
             view.data[1] = 2;);
    FOR(j, 3)
        //@ assert j < 3
        view.at(j) = 0;
}
