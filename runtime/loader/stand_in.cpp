// A library that exports the same functions as one of NVIDIA's. Each function jumps through a slot.
// At its first call the slot leads to `kerncheck_first_call`, which keeps the arguments, loads the
// virtual GPU, and asks that for the function of this name. So a process that calls no CUDA loads
// nothing more.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "functions.hpp"

namespace {

struct Slot {
  void* function;
  const char* name;
};

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used]] void* kerncheck_fill_slot(Slot* slot) {
  Dl_info self{};
  dladdr(slot, &self);
  char path[4096];
  std::snprintf(path, sizeof path, "%.*s/libkerncheck_gpu.so",
                static_cast<int>(std::strrchr(self.dli_fname, '/') - self.dli_fname),
                self.dli_fname);
  void* gpu = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!gpu) {
    std::fprintf(stderr, "kerncheck: cannot load the virtual GPU: %s\n", dlerror());
    std::abort();
  }
  const auto find =
      reinterpret_cast<void* (*)(const char*, int)>(dlsym(gpu, "kerncheck_find_function"));
  return slot->function = find(slot->name, CUDA_MAJOR);
}

// r11 carries the slot, since no call passes anything in it.
asm(R"(
  .pushsection .text
kerncheck_first_call:
  .irp reg, rax, rdi, rsi, rdx, rcx, r8, r9
    push %\reg
  .endr
  sub $128, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps %xmm\n, 16 * \n(%rsp)
  .endr
  mov %r11, %rdi
  call kerncheck_fill_slot
  mov %rax, %r11
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movaps 16 * \n(%rsp), %xmm\n
  .endr
  add $128, %rsp
  .irp reg, r9, r8, rcx, rdx, rsi, rdi, rax
    pop %\reg
  .endr
  jmp *%r11

  .irp name, )" FUNCTIONS R"(
    .text
    .globl \name
    .type \name, @function
\name:
    lea .Lslot_\name(%rip), %r11
    jmp *(%r11)
    .section .rodata
.Lname_\name:
    .asciz "\name"
    .data
    .balign 8
.Lslot_\name:
    .quad kerncheck_first_call, .Lname_\name
  .endr
  .popsection
)");
