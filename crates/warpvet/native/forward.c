// A library with the name and the symbols of CUDA's driver or runtime. Each symbol only jumps to
// its stand-in, in libwarpvet_runtime.so. That library cannot export them itself, since on a GPU
// they would hide the real ones.
//
// The build defines VERSION, which is 0 for the driver, and names.h lists NAME(index, symbol).

__attribute__((weak)) void warpvet_bind(int, const char *const *, void **, unsigned long);
__attribute__((weak)) int warpvet_unsupported(const char *);

static const char *const names[] = {
#define NAME(index, symbol) #symbol,
#include "names.h"
#undef NAME
};
enum { COUNT = sizeof names / sizeof *names };

#pragma GCC visibility push(hidden)
void *targets[COUNT];
void refuse(void);
int refuse_by_index(int index) { return warpvet_unsupported(names[index]); }
#pragma GCC visibility pop

// The index travels in a register that holds no argument.
#if defined(__x86_64__)
#define JUMP(index) "mov $" #index ", %r11d\n jmp *targets + 8 * " #index "(%rip)\n"
#define REFUSE "mov %r11d, %edi\n jmp refuse_by_index\n"
#elif defined(__aarch64__)
#define JUMP(index)                                                                               \
    "mov w17, " #index "\n adrp x16, targets\n add x16, x16, :lo12:targets\n"                     \
    "ldr x16, [x16, x17, lsl 3]\n br x16\n"
#define REFUSE "mov w0, w17\n b refuse_by_index\n"
#endif

__asm__(".pushsection .text\n .balign 4\n refuse:\n" REFUSE
#define NAME(index, symbol) ".globl " #symbol "\n.type " #symbol ", %function\n" #symbol ":\n" JUMP(index)
#include "names.h"
        ".popsection");

__attribute__((constructor)) static void bind(void) {
    for (int index = 0; index < COUNT; index++)
        targets[index] = (void *)refuse;
    warpvet_bind(VERSION, names, targets, COUNT);
}
