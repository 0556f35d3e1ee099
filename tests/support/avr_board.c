/* An ATmega328P in simavr, wired as docs/wiring.md says, for Python to drive a millisecond at a time. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdlib.h>
#include <string.h>

enum { CYCLES_A_MS = 16000, QUEUE = 1 << 16, PORT_B = 0x25, PORT_C = 0x28, PORT_D = 0x2B };

typedef struct {
    avr_t *avr;
    uint8_t in[QUEUE], out[256];
    uint16_t in_head, in_tail, lowest_stack;
    uint8_t out_count, phase, switches;
    int uart_ready;
    uint64_t until;
} board;

static avr_irq_t *uart(board *b, int which) { return avr_io_getirq(b->avr, AVR_IOCTL_UART_GETIRQ('0'), which); }
static void on_byte(avr_irq_t *irq, uint32_t value, void *p) { board *b = p; b->out[b->out_count++] = value; }
static void on_ready(avr_irq_t *irq, uint32_t value, void *p) { ((board *)p)->uart_ready = 1; }
static void on_full(avr_irq_t *irq, uint32_t value, void *p) { ((board *)p)->uart_ready = !value; }
static void quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}

/* Marks the pins as driven from outside, or simavr would let the pull-ups win at each write to the port. */
static void drive(board *b, char port, uint8_t mask, uint8_t levels) {
    avr_ioport_external_t external = {.name = port, .mask = mask, .value = levels};
    avr_ioctl(b->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(port), &external);
    for (int pin = 0; pin < 8; pin++) {
        if (mask >> pin & 1) avr_raise_irq(avr_io_getirq(b->avr, AVR_IOCTL_IOPORT_GETIRQ(port), pin), levels >> pin & 1);
    }
    uint8_t *read_back = &b->avr->data[(port == 'C' ? PORT_C : PORT_D) - 2];
    *read_back = (*read_back & ~mask) | (levels & mask); /* a reset clears this, and an unchanged level raises nothing */
}

board *board_open(const char *elf) {
    static elf_firmware_t firmware;
    avr_global_logger_set(quiet);
    if (!firmware.flash && elf_read_firmware(elf, &firmware)) return NULL;
    board *b = calloc(1, sizeof *b);
    b->avr = avr_make_mcu_by_name("atmega328p");
    avr_init(b->avr);
    firmware.frequency = 16000000;
    avr_load_firmware(b->avr, &firmware);
    b->lowest_stack = b->avr->ramend;
    avr_irq_register_notify(uart(b, UART_IRQ_OUTPUT), on_byte, b);
    avr_irq_register_notify(uart(b, UART_IRQ_OUT_XON), on_ready, b);
    avr_irq_register_notify(uart(b, UART_IRQ_OUT_XOFF), on_full, b);
    return b;
}

void board_receive(board *b, const uint8_t *data, int count) {
    while (count--) b->in[b->in_head++] = *data++;
}

static void run_until(board *b, uint64_t cycle) {
    while (b->avr->cycle < cycle) {
        if (b->uart_ready && b->in_tail != b->in_head) avr_raise_irq(uart(b, UART_IRQ_INPUT), b->in[b->in_tail++]);
        if (avr_run(b->avr) >= cpu_Done) abort();
        const uint16_t stack = b->avr->data[R_SPL] | b->avr->data[R_SPH] << 8;
        /* With interrupts off, the two halves of the pointer may be between values. */
        if (b->avr->sreg[S_I] && stack < b->lowest_stack) b->lowest_stack = stack;
    }
}

/* switches: arm, pause and forward, from bit 0. Returns how many bytes the board sent. */
int board_step(board *b, int switches, int ticks, uint8_t *sent) {
    static const uint8_t quadrature[] = {0 << 2, 1 << 2, 3 << 2, 2 << 2};
    uint32_t flags = 0; /* no printing, and no sleeping while the firmware polls */
    avr_ioctl(b->avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    drive(b, 'C', 7 << 3, ~switches << 3);
    drive(b, 'D', 3 << 2, quadrature[b->phase & 3]);
    const int edges = 2 * abs(ticks);
    for (int edge = 0; edge < edges; edge++) {
        run_until(b, b->until + (uint64_t)CYCLES_A_MS * (edge + 1) / (edges + 1));
        b->phase += ticks > 0 ? 1 : -1;
        drive(b, 'D', 3 << 2, quadrature[b->phase & 3]);
    }
    run_until(b, b->until += CYCLES_A_MS);
    const int count = b->out_count;
    memcpy(sent, b->out, count);
    b->out_count = 0;
    return count;
}

/* A pin is high only if it is an output: otherwise the pull-down holds it low. */
static int high(board *b, int port) { return b->avr->data[port] & b->avr->data[port - 1]; }
int board_valves(board *b) { return high(b, PORT_D) >> 4 | (high(b, PORT_B) & 0x1F) << 4 | (high(b, PORT_C) & 7) << 9; }
int board_stack_bytes(board *b) { return b->avr->ramend - b->lowest_stack; }

/* Sends the processor into a jump-to-self in unused flash. */
void board_hang(board *b, int interrupts_on) {
    const uint32_t spare = b->avr->flashend - 1;
    b->avr->flash[spare] = 0xFF;
    b->avr->flash[spare + 1] = 0xCF;
    b->avr->pc = spare;
    b->avr->sreg[S_I] = interrupts_on;
    b->avr->interrupt_state = 0;
}
