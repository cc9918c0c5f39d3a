/* libdw finds and decodes the rules for each frame; this file applies them.  libdw's own unwinder,
 * dwfl_thread_getframes(), does not fit (elfutils 0.188; docs/tracing.md has the figures):
 *
 * - In an epilogue it looks for a popped register below the stack pointer, which perf does not
 *   copy.  In code with frame pointers, that cuts stacks short, and it reports no error.
 * - It maps separate debug files, so one that shrinks kills us with SIGBUS.
 * - It decodes the rules anew at each step and for each process, at twice the CPU time.
 *
 * libdw exports no evaluator for DWARF expressions by itself. */
#include "source/trace/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"

#define BIT(n) (UINT64_C(1) << (n))

/* The stack machine of DWARF, as far as compilers and C libraries use it for frames: in PLTs,
 * signal frames and functions that align their stack. */
struct machine {
    const struct dps_unwinder *unwinder;
    uint64_t cfa;
    uint64_t values[16];
    size_t n;
    bool is_value; /* The result is the register's value, not where that is saved. */
    bool failed;
};

void dps_unwind_begin(struct dps_unwinder *unwinder, const uint64_t *sampled, const char *stack,
                      uint64_t stack_size)
{
    *unwinder = (struct dps_unwinder){ .known = BIT(DPS_N_REGS) - 1, .was_interrupted = true };
#if defined(__x86_64__)
    static const int numbers[DPS_N_REGS] = { 0, 3, 2,  1,  4,  5,  6,  7, 16,
                                             8, 9, 10, 11, 12, 13, 14, 15 };
    for (int i = 0; i < DPS_N_REGS; i++)
        unwinder->regs[numbers[i]] = sampled[i];
#else
    memcpy(unwinder->regs, sampled, sizeof unwinder->regs);
#endif
    unwinder->stack = stack;
    unwinder->stack_start = unwinder->regs[DPS_REG_SP];
    unwinder->stack_size = stack_size;
}

uint64_t dps_unwind_address(const struct dps_unwinder *unwinder)
{
    return unwinder->regs[DPS_REG_PC] - !unwinder->was_interrupted;
}

static bool load(const struct dps_unwinder *unwinder, uint64_t address, uint64_t *value)
{
    uint64_t at = address - unwinder->stack_start;
    if (at >= unwinder->stack_size || unwinder->stack_size - at < sizeof *value)
        return false;
    memcpy(value, unwinder->stack + at, sizeof *value);
    return true;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->n < DPS_COUNT(machine->values))
        machine->values[machine->n++] = value;
    else
        machine->failed = true;
}

static uint64_t pop(struct machine *machine)
{
    machine->failed |= !machine->n;
    return machine->n ? machine->values[--machine->n] : 0;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    if (number < DPS_N_REGS && (machine->unwinder->known & BIT(number)))
        push(machine, machine->unwinder->regs[number] + offset);
    else
        machine->failed = true;
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_ge:
        return (int64_t)a >= (int64_t)b;
    default:
        machine->failed = true;
        return 0;
    }
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
    uint64_t value = 0;
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        machine->is_value = true;
        return push_register(machine, op->number, 0);
    case DW_OP_stack_value:
        machine->is_value = true;
        return;
    case DW_OP_call_frame_cfa:
        return push(machine, machine->cfa);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + op->number);
    case DW_OP_deref:
        machine->failed |= !load(machine->unwinder, pop(machine), &value);
        return push(machine, value);
    case DW_OP_drop:
        pop(machine);
        return;
    default:
        return push(machine, combine(machine, op->atom));
    }
}

static bool evaluate(struct machine *machine, const Dwarf_Op *ops, size_t n_ops, uint64_t *result)
{
    for (size_t i = 0; i < n_ops; i++)
        execute(machine, &ops[i]);
    *result = pop(machine);
    return !machine->failed;
}

/* Sets the caller's register 'number', which so far has the callee's value.  False if the frame
 * declares it undefined.  The value is kept even then, since elfutils 0.188 says that of an
 * untouched rbx. */
static bool restore(const struct dps_unwinder *callee, Dwarf_Frame *frame, uint64_t cfa, int number,
                    struct dps_unwinder *caller)
{
    Dwarf_Op room[3], *ops;
    size_t n_ops;
    if (dwarf_frame_register(frame, number, room, &ops, &n_ops)) {
        caller->known &= ~BIT(number);
        return true;
    }
    if (!n_ops)
        return !ops;

    struct machine machine = { callee, cfa };
    uint64_t value;
    bool is_known = evaluate(&machine, ops, n_ops, &value);
    if (is_known && !machine.is_value) {
        /* A slot below the stack pointer has been popped by the epilogue, so the register is
         * restored already.  Compilers do not say so in the tables. */
        if (value < callee->regs[DPS_REG_SP] && number != DPS_REG_PC)
            return true;
        is_known = load(callee, value, &value);
    }
    caller->regs[number] = value;
    caller->known = is_known ? caller->known | BIT(number) : caller->known & ~BIT(number);
    return true;
}

static enum dps_unwind_step step_by_table(const struct dps_unwinder *callee, Dwarf_Frame *frame,
                                          struct dps_unwinder *caller)
{
    int link = dwarf_frame_info(frame, NULL, NULL, &caller->was_interrupted);
    struct machine machine = { callee };
    Dwarf_Op *ops;
    size_t n_ops;
    uint64_t cfa;
    if (link < 0 || link >= DPS_N_REGS || dwarf_frame_cfa(frame, &ops, &n_ops) ||
        !evaluate(&machine, ops, n_ops, &cfa))
        return DPS_STEP_FAILED;

    caller->regs[DPS_REG_SP] = cfa;
    for (int number = 0; number < DPS_N_REGS; number++) {
        if (!restore(callee, frame, cfa, number, caller) && number == link)
            return DPS_STEP_OUTERMOST;
    }
    if (!(caller->known & BIT(link)) || !(caller->known & BIT(DPS_REG_SP)))
        return DPS_STEP_FAILED;
    caller->regs[DPS_REG_PC] = caller->regs[link];
    return DPS_STEP_CALLER;
}

static enum dps_unwind_step step_by_pointer(const struct dps_unwinder *callee,
                                            struct dps_unwinder *caller)
{
    uint64_t record = callee->regs[DPS_REG_FP];
    if (!(callee->known & BIT(DPS_REG_FP)) || !load(callee, record, &caller->regs[DPS_REG_FP]) ||
        !load(callee, record + 8, &caller->regs[DPS_REG_PC]))
        return DPS_STEP_FAILED;
    caller->regs[DPS_REG_SP] = record + 16;
    caller->was_interrupted = false;
    return DPS_STEP_CALLER;
}

enum dps_unwind_step dps_unwind_step(struct dps_unwinder *unwinder, Dwarf_Frame *frame)
{
    struct dps_unwinder caller = *unwinder;
    enum dps_unwind_step step =
        frame ? step_by_table(unwinder, frame, &caller) : step_by_pointer(unwinder, &caller);
    if (step != DPS_STEP_CALLER)
        return step;
#if defined(__aarch64__)
    /* Pointer authentication signs return addresses in their upper bits. */
    caller.regs[DPS_REG_PC] &= BIT(48) - 1;
#endif
    /* Only a function that has called nothing yet can be without a frame. */
    uint64_t least_sp = unwinder->regs[DPS_REG_SP] + !unwinder->was_interrupted;
    if (caller.regs[DPS_REG_SP] < least_sp && !caller.was_interrupted)
        return DPS_STEP_FAILED;
    *unwinder = caller;
    return step;
}
