/* The exports.  Each puts its number in a scratch register and jumps to its entry in spy_routes,
 * with the stack and all arguments untouched, so that it is right for any signature.  That entry is
 * the real function, or one of the two routines here. */
#include "exports.h"

#define BEGIN(name) .p2align 4; .globl name; .type name, %function; name: .cfi_startproc; LANDING
#define END(name) .cfi_endproc; .size name, . - name
#define EXPORT(name) BEGIN(doca_flow_##name); JUMP; END(doca_flow_##name); .set number, number + 1;

    .text
    .hidden spy_first_call, spy_known_call, spy_routes, spy_choose_route, spy_intercept
    .set number, 0

#if defined(__x86_64__)

#define LANDING endbr64
#define JUMP mov $number, %r11d; jmp *spy_routes + 8 * number(%rip)

.macro each_register move
    \move %rdi, 0
    \move %rsi, 8
    \move %rdx, 16
    \move %rcx, 24
    \move %r8, 32
    \move %r9, 40
.endm
.macro save register, offset
    mov \register, \offset(%rsp)
.endm
.macro restore register, offset
    mov \offset(%rsp), \register
.endm

/* Asks for the route, and takes it as if nothing had happened. */
BEGIN(spy_first_call)
    sub $200, %rsp
    .cfi_adjust_cfa_offset 200
    each_register save
    save %rax, 48
    save %r11, 56
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 64 + 16 * \n(%rsp)
    .endr
    mov %r11d, %edi
    call spy_choose_route
    mov %rax, %r10
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 64 + 16 * \n(%rsp), %xmm\n
    .endr
    each_register restore
    restore %rax, 48
    restore %r11, 56
    add $200, %rsp
    .cfi_adjust_cfa_offset -200
    jmp *%r10
END(spy_first_call)

/* Calls spy_intercept(number, arguments in registers, arguments on the stack). */
BEGIN(spy_known_call)
    sub $56, %rsp
    .cfi_adjust_cfa_offset 56
    each_register save
    mov %r11d, %edi
    mov %rsp, %rsi
    lea 64(%rsp), %rdx
    call spy_intercept
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
END(spy_known_call)

#elif defined(__aarch64__)

#define LANDING hint 34 /* bti c */
#define JUMP mov x17, number; adrp x16, spy_routes + 8 * number; \
    add x16, x16, :lo12:spy_routes + 8 * number; ldar x16, [x16]; br x16

.macro each_register move
    \move x0, x1, [sp, 16]
    \move x2, x3, [sp, 32]
    \move x4, x5, [sp, 48]
    \move x6, x7, [sp, 64]
.endm
.macro each_other_register move
    \move x8, x17, [sp, 80]
    \move q0, q1, [sp, 96]
    \move q2, q3, [sp, 128]
    \move q4, q5, [sp, 160]
    \move q6, q7, [sp, 192]
.endm
.macro enter size
    stp x29, x30, [sp, -\size]!
    .cfi_def_cfa_offset \size
    .cfi_offset x29, -\size
    .cfi_offset x30, 8 - \size
    mov x29, sp
.endm
.macro leave size
    ldp x29, x30, [sp], \size
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
.endm

BEGIN(spy_first_call)
    enter 224
    each_register stp
    each_other_register stp
    mov x0, x17
    bl spy_choose_route
    mov x16, x0
    each_register ldp
    each_other_register ldp
    leave 224
    br x16
END(spy_first_call)

BEGIN(spy_known_call)
    enter 80
    each_register stp
    mov x0, x17
    add x1, sp, 16
    add x2, sp, 80
    bl spy_intercept
    leave 80
    ret
END(spy_known_call)

#else
#error "the stubs exist for x86-64 and arm64 only"
#endif

DPS_EXPORTS(EXPORT)

    .section .note.GNU-stack, "", %progbits
