// Answers the calls that clang's `-fsanitize=thread` puts before each load and store. It is linked
// into the programs that `run` builds, and passes on only what the filter does not know to be
// harmless. It also shows the runtime the heap's blocks, and reads of blank words.
// `host_access` in the runtime is the other half.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 4096, COARSE = 16, FINE = 6 };
enum { READ, WRITE, POLL };
#define BLANK 0xffa5c3e9u
#define INLINE static inline __attribute__((always_inline))

static const volatile struct {
    uint64_t epoch, coarse[2][SLOTS], fine[2][SLOTS];
} *filter;
static void (*check)(uint64_t address, uint64_t bytes, int how);
static void (*check_blank)(const void *first, uint64_t bytes, _Bool uses);
static void (*allocated)(void *first, uint64_t bytes);
static _Bool (*release)(void *first, _Bool is_moved);
static _Bool watches_new;

// Every `free` and `realloc` of the process comes here, unless the program has its own.
static void real_free(void *first) {
    static void (*next)(void *);
    static __thread _Bool is_looking;
    if (!next && !is_looking) {
        is_looking = 1;
        next = dlsym(RTLD_NEXT, "free");
    }
    if (next) next(first);
}

static void own_free(void *first) {
    if (first && (!release || release(first, 0))) real_free(first);
}
void free(void *) __attribute__((weak, alias("own_free")));

__attribute__((weak)) void *realloc(void *first, size_t bytes) {
    static void *(*next)(void *, size_t);
    if (!next) next = dlsym(RTLD_NEXT, "realloc");
    return first && release && !release(first, 1) ? NULL : next(first, bytes);
}

// The linker sends the program's own allocations here.
INLINE void *note(void *first, size_t bytes) {
    if (first && allocated) allocated(first, bytes);
    return first;
}

void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
void *__real_aligned_alloc(size_t, size_t);
void *__wrap_malloc(size_t bytes) { return note(__real_malloc(bytes), bytes); }
void *__wrap_calloc(size_t count, size_t size) { return note(__real_calloc(count, size), count * size); }
void *__wrap_realloc(void *first, size_t bytes) { return note(__real_realloc(first, bytes), bytes); }
void *__wrap_aligned_alloc(size_t align, size_t bytes) {
    return note(__real_aligned_alloc(align, bytes), bytes);
}

// These are `new` and `new[]`, which a C program lacks.
#define NEW(name)                                                                                  \
    void *__real_##name(size_t) __attribute__((weak));                                             \
    void *__wrap_##name(size_t bytes) {                                                            \
        void *first = __real_##name ? __real_##name(bytes) : __real_malloc(bytes);                 \
        return watches_new ? note(first, bytes) : first;                                           \
    }
NEW(_Znwm) NEW(_Znam)

// Another `new` than the C++ library's may have a `delete` that does not call `free`.
static _Bool is_standard(void *function) {
    Dl_info found;
    const char *name = function && dladdr(function, &found) ? strrchr(found.dli_fname, '/') : NULL;
    return name && (!strncmp(name, "/libstdc++.", 11) || !strncmp(name, "/libc++", 7));
}

void __tsan_init(void) {
    void (*start)(void (*)(void *)) = dlsym(RTLD_DEFAULT, "warpvet_heap_start");
    void (*volatile used_free)(void *) = free;
    check = dlsym(RTLD_DEFAULT, "warpvet_host_access");
    check_blank = dlsym(RTLD_DEFAULT, "warpvet_host_blank");
    filter = dlsym(RTLD_DEFAULT, "warpvet_host_filter");
    if (!start || used_free != own_free) return;
    start(real_free);
    release = dlsym(RTLD_DEFAULT, "warpvet_heap_release");
    allocated = dlsym(RTLD_DEFAULT, "warpvet_heap_allocated");
    watches_new = is_standard(__real__Znwm) && is_standard(__real__Znam);
}

INLINE int is_known(const volatile uint64_t *tags, int shift, uint64_t first, uint64_t last) {
    return tags[(first >> shift) % SLOTS] == filter->epoch + (last >> shift);
}

INLINE void touch(const volatile void *at, uint64_t bytes, int how) {
    uint64_t first = (uint64_t)at, last = first + bytes - 1;
    if (filter && bytes && !is_known(filter->coarse[how & WRITE], COARSE, first, last) &&
        !is_known(filter->fine[how & WRITE], FINE, first, last))
        check(first, bytes, how);
}

// A load that is only partly blank may be of a struct with padding.
INLINE void load_or_store(const void *at, uint64_t bytes, int how) {
    const uint32_t *first = (void *)((uintptr_t)at & -4), *last = (void *)((uintptr_t)at + bytes - 1 & -4);
    touch(at, bytes, how);
    if (!(how & WRITE) && *first == BLANK && *last == BLANK && check_blank) check_blank(at, bytes, 1);
}

#define ACCESS(name, bytes, how)                                                                   \
    void __tsan_##name##bytes(void *at) { load_or_store(at, bytes, how); }                         \
    void __tsan_unaligned_##name##bytes(void *at) { load_or_store(at, bytes, how); }
#define ACCESSES(bytes)                                                                            \
    ACCESS(read, bytes, READ)                                                                      \
    ACCESS(write, bytes, WRITE)                                                                    \
    ACCESS(volatile_read, bytes, POLL | READ)                                                      \
    ACCESS(volatile_write, bytes, POLL | WRITE)
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)

void __tsan_func_entry(void *caller) {}
void __tsan_func_exit(void) {}
void __tsan_vptr_read(void *at) { touch(at, sizeof at, READ); }
void __tsan_vptr_update(void *at, void *table) { touch(at, sizeof at, WRITE); }

void *__tsan_memmove(void *to, const void *from, size_t bytes) {
    touch(from, bytes, READ);
    touch(to, bytes, WRITE);
    return memmove(to, from, bytes);
}
void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__tsan_memmove")));

void *__tsan_memset(void *to, int value, size_t bytes) {
    touch(to, bytes, WRITE);
    return memset(to, value, bytes);
}

// The C library's functions that most often take a whole buffer. The linker sends them here.
int __real_memcmp(const void *, const void *, size_t);
int __wrap_memcmp(const void *a, const void *b, size_t bytes) {
    touch(a, bytes, READ);
    touch(b, bytes, READ);
    if (!__real_memcmp(a, b, bytes)) return 0;
    // The first difference decides, so blanks after it do not count.
    size_t at = 0;
    while (at + 1 < bytes && ((const char *)a)[at] == ((const char *)b)[at]) at++;
    load_or_store((const char *)a + at, 1, READ);
    load_or_store((const char *)b + at, 1, READ);
    return __real_memcmp(a, b, bytes);
}
int __wrap_bcmp(const void *, const void *, size_t) __attribute__((alias("__wrap_memcmp")));

size_t __real_fwrite(const void *, size_t, size_t, FILE *);
size_t __wrap_fwrite(const void *from, size_t size, size_t count, FILE *file) {
    touch(from, size * count, READ);
    if (check_blank && size * count >= 4) check_blank(from, size * count, 0);
    return __real_fwrite(from, size, count, file);
}

size_t __real_fread(void *, size_t, size_t, FILE *);
size_t __wrap_fread(void *to, size_t size, size_t count, FILE *file) {
    count = __real_fread(to, size, count, file);
    touch(to, size * count, WRITE);
    return count;
}

// Clang replaces atomic operations with these calls. The strongest order serves for every other.
#define ORDER __ATOMIC_SEQ_CST
#define UPDATE(bits, name, builtin)                                                                \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *at, uint##bits##_t value) {        \
        touch(at, bits / 8, POLL | WRITE);                                                         \
        return builtin(at, value, ORDER);                                                          \
    }
#define FETCH(bits, name) UPDATE(bits, fetch_##name, __atomic_fetch_##name)
#define ATOMICS(bits)                                                                              \
    FETCH(bits, add) FETCH(bits, sub) FETCH(bits, and)                                             \
    FETCH(bits, or) FETCH(bits, xor) FETCH(bits, nand)                                             \
    UPDATE(bits, exchange, __atomic_exchange_n) UPDATE(bits, store, __atomic_exchange_n)           \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *at) {                                \
        touch(at, bits / 8, POLL | READ);                                                          \
        return __atomic_load_n(at, ORDER);                                                         \
    }                                                                                              \
    uint##bits##_t __tsan_atomic##bits##_compare_exchange_val(                                     \
        uint##bits##_t *at, uint##bits##_t expected, uint##bits##_t value) {                       \
        touch(at, bits / 8, POLL | WRITE);                                                         \
        __atomic_compare_exchange_n(at, &expected, value, 0, ORDER, ORDER);                        \
        return expected;                                                                           \
    }
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)

void __tsan_atomic_thread_fence(void) { __atomic_thread_fence(ORDER); }
void __tsan_atomic_signal_fence(void) {}
