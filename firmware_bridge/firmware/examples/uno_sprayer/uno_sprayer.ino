// A valve controller for the Arduino Uno and Nano (ATmega328P). docs/wiring.md shows how to connect it.
//
//   D2, D3           encoder A, B         A3  arm switch      } closed to ground
//   D4-D12, A0-A2    valves 1 to 12       A4  pause switch    } means on
//   D13              lit while spraying   A5  forward contact }
//
// Every valve output needs a pull-down resistor: the pins float during reset and in the bootloader.
#include <Arduino.h>
#include <avr/wdt.h>
#include <orchard_controller.h>
#include <util/atomic.h>

#ifndef __AVR_ATmega328P__
#error "This sketch writes the ports of an ATmega328P"
#endif

static const uint8_t VALVE_COUNT = 12;
static const uint8_t ARM_PIN = A3, PAUSE_PIN = A4, FORWARD_PIN = A5;
static const uint8_t VALVES_ON_D = 0xF0, VALVES_ON_B = 0x1F, VALVES_ON_C = 0x07;
static const uint8_t BYTES_A_TURN = 16;  // so that a flood cannot starve the step
static const uint8_t HANG_MS = 12;
static const uint32_t HUNG = 0x48554E47;

static orchard_controller controller;
static volatile int16_t ticks;
static volatile bool a_was_high;
static volatile uint8_t ms_since_step;
static uint32_t clock_ms, clock_us;
// Survives the reset. Bootloaders clear the chip's own record of why it restarted.
static volatile uint32_t last_words __attribute__((section(".noinit")));

static void drive_valves(uint16_t pins) {
    PORTD = (PORTD & ~VALVES_ON_D) | ((pins << 4) & VALVES_ON_D);
    PORTB = (PORTB & ~VALVES_ON_B) | ((pins >> 4) & VALVES_ON_B);
    PORTC = (PORTC & ~VALVES_ON_C) | ((pins >> 9) & VALVES_ON_C);
}

// Each edge of A is a tick, so that an encoder trembling on one edge adds up to nothing.
ISR(INT0_vect) {
    const uint8_t pins = PIND;
    const bool a_is_high = pins & _BV(PD2), b_is_high = pins & _BV(PD3);
    if (a_is_high != a_was_high) {
        a_was_high = a_is_high;
        ticks += a_is_high != b_is_high ? 1 : -1;
    }
}

// About every millisecond. It notes a hang just before the watchdog, which needs no interrupt, resets the chip.
ISR(TIMER0_COMPA_vect) {
    if (++ms_since_step >= HANG_MS) {
        drive_valves(0);
        last_words = HUNG;
        for (;;) {
        }
    }
}

void setup() {
    const bool after_watchdog = last_words == HUNG || (MCUSR & (_BV(WDRF) | _BV(EXTRF) | _BV(PORF))) == _BV(WDRF);
    last_words = 0;
    MCUSR = 0;
    wdt_enable(WDTO_15MS);
    TIMSK0 |= _BV(OCIE0A);

    drive_valves(0);
    DDRD |= VALVES_ON_D;
    DDRB |= VALVES_ON_B;
    DDRC |= VALVES_ON_C;
    pinMode(LED_BUILTIN, OUTPUT);
    const uint8_t inputs[] = {2, 3, ARM_PIN, PAUSE_PIN, FORWARD_PIN};
    for (const uint8_t pin : inputs) {
        pinMode(pin, INPUT_PULLUP);
    }
    a_was_high = digitalRead(2);
    EICRA = _BV(ISC00);
    EIMSK = _BV(INT0);

    Serial.begin(115200);
    clock_us = micros();
    orchard_start(&controller, VALVE_COUNT, clock_ms, after_watchdog);
}

static void step() {
    orchard_inputs inputs = {};
    inputs.arm = !digitalRead(ARM_PIN);
    inputs.pause = !digitalRead(PAUSE_PIN);
    inputs.forward = !digitalRead(FORWARD_PIN);
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        inputs.ticks = ticks;
        ticks = 0;
    }
    uint8_t reply[ORCHARD_MAX_REPLY_BYTES];
    const uint8_t reply_bytes = orchard_step(&controller, clock_ms, &inputs, reply);
    drive_valves(orchard_pins(&controller));
    wdt_reset();  // only here: the valves have just been set from fresh inputs
    ms_since_step = 0;
    digitalWrite(LED_BUILTIN, controller.shut == 0);
    if (reply_bytes <= Serial.availableForWrite()) {  // never wait for the line
        Serial.write(reply, reply_bytes);
    }
}

void loop() {
    orchard_result result;  // a valve controller has no use for the fruit
    for (uint8_t count = 0; count < BYTES_A_TURN && Serial.available(); count++) {
        orchard_receive(&controller, Serial.read(), &result);
    }
    // Not millis(), which counts in steps of 1.024 ms and then jumps.
    const uint32_t stepped_ms = clock_ms, now_us = micros();
    for (; now_us - clock_us >= 1000; clock_us += 1000) {
        clock_ms++;
    }
    if (clock_ms != stepped_ms) {
        step();
    }
}
