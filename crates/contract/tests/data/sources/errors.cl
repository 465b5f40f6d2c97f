//// 1:23: `m` is not a parameter or constant
//@ requires n > 0 && m > 0
kernel void k(int n) {}
//// 2:11: comparisons do not chain
//@ requires n > 0 &&
//@ 0 < n < 9
kernel void k(int n) {}
//// 1:13: `require` is not a contract keyword; write `requires`
//@ require n > 0
kernel void k(int n) {}
//// 1:12: write `requires`
//@reqires n > 0
kernel void k(int n) {}
//// 2:11: write `assert`
kernel void k(int n) {
//@ asert n > 0
}
//// 1:13: describes the whole launch
//@ ensures get_global_id(0) > 0
kernel void k(int n) {}
//// 1:14: belongs to no kernel
//@ requires n > 0
int helper(int n) { return n; }
kernel void k(int n) {}
//// 2:14: belongs to no kernel
#define INLINE inline
//@ requires n > 0
INLINE void helper(int n) {}
kernel void k(int n) { helper(n); }
//// 2:14: belongs to no kernel
kernel void k(int n) {}
//@ requires n > 0
//// 2:14: belongs to no kernel
kernel void k(int n) {
//@ requires n > 0
if (n) {}
}
//// 2:14: belongs to no kernel
#define DEFINE(name) kernel void name(int n) {}
//@ requires n > 0
DEFINE(first)

kernel void second(int n) {}
//// 2:14: defined before this prototype
kernel void k(int n) {}
//@ requires n > 0
kernel void k(int n);
//// 1:14: spells its types differently
//@ requires n > 0
kernel void k(uint n);
kernel void k(unsigned n) {}
//// 1:12: in the body of a kernel
//@ assert n > 0
kernel void k(int n) {}
//// 2:23: before an `else`
kernel void k(int n) {
if (n) n++;//@ assert n > 0
else n--;
}
//// 2:20: not inside one
kernel void k(int n) {
n = n + //@ assert n > 0
1;
}
//// 2:15: stands above a `for`
kernel void k(int n) {
//@ invariant n > 0
if (n) while (n) {}
}
//// 2:12: `i` is not declared here
kernel void k(int n) {
//@ assert i > 0
int i = n;
}
//// 1:26: preprocessor directive
#define N 3 //@ requires N > 0
kernel void k(int n) {}
//// 1:11: needs a kind and a reason
//@ allow data-race
kernel void k(int n) {}
//// 1:11: `races` is not a kind of check
//@ allow races: benign
kernel void k(int n) {}
//// 2:11: above a statement
kernel void k(int n) {
//@ allow data-race: benign
}
//// 2:11: same `#if` branch
#if 1
//@ allow data-race: benign
#endif
kernel void k(int n) {}
//// 1:14: `i` is not a parameter or constant
//@ requires i < n
kernel void k(int n) { int i = n * n; }
//// 1:18: use `bytes(p)`
//@ requires len(p) > 0
kernel void k(global void *p) {}
//// 1:14: `v` is not a number
//@ requires v > 0
kernel void k(int2 v) {}
//// 2:14: no member named `b`
typedef struct { int a; } S;
//@ requires s.b > 0
kernel void k(S s) {}
//// 1:14: calls no contract function
//@ requires length_of(p) > 0
kernel void k(global int *p) {}
//// 2:14: `width` is not a parameter or constant
#define TOTAL (width * n)
//@ requires n < TOTAL
kernel void k(int n) {}
//// 2:14: the clause expands to `n < p`
#define LIMIT p
//@ requires n < LIMIT
kernel void k(int n, global int *p) {}
//// 3:12: has an effect
int touch(global int *p) { *p = 1; return 1; }
kernel void k(global int *p) {
//@ assert touch(p) == 1
}
//// 3:12: stands alone in a `requires`
kernel void k(global int *p, global int *q) {
*p = 0;
//@ assert may_alias(p, q)
}
