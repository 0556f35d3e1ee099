# Builds the Uno/Nano sketch with Debian's gcc-avr, avr-libc and arduino-core-avr.
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
BUILD ?= build
PORT ?= /dev/ttyACM0
# A Nano with the old bootloader takes 57600.
UPLOAD_BAUD ?= 115200

CORE := $(ARDUINO)/cores/arduino
CHIP := -mmcu=atmega328p -O2 -flto -ffunction-sections -fdata-sections
FLAGS := $(CHIP) -DF_CPU=16000000L -DARDUINO=10819 -Isrc -I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS := $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
STRICT := -Wall -Wextra -Werror
HEADERS := $(wildcard src/*.h)
OBJECTS := $(patsubst src/%.c,$(BUILD)/%.o,$(wildcard src/*.c)) $(BUILD)/uno_sprayer.o \
	$(addprefix $(BUILD)/core_,$(addsuffix .o,main wiring wiring_digital hooks HardwareSerial HardwareSerial0 Print abi))

$(BUILD)/uno_sprayer.hex: $(BUILD)/uno_sprayer.elf
	avr-objcopy -O ihex -R .eeprom $< $@
	avr-size -C --mcu=atmega328p $<

$(BUILD)/uno_sprayer.elf: $(OBJECTS)
	avr-gcc $(CHIP) -Wl,--gc-sections $^ -o $@

$(BUILD)/%.o: src/%.c $(HEADERS) | $(BUILD)
	avr-gcc $(FLAGS) -std=c99 -pedantic $(STRICT) -c $< -o $@

$(BUILD)/uno_sprayer.o: examples/uno_sprayer/uno_sprayer.ino $(HEADERS) | $(BUILD)
	avr-g++ $(CXX_FLAGS) $(STRICT) -x c++ -c $< -o $@

$(BUILD)/core_%.o: $(CORE)/%.c | $(BUILD)
	avr-gcc $(FLAGS) -c $< -o $@

$(BUILD)/core_%.o: $(CORE)/%.cpp | $(BUILD)
	avr-g++ $(CXX_FLAGS) -c $< -o $@

$(BUILD):
	@test -d $(CORE) || { echo "No Arduino core: apt install gcc-avr avr-libc arduino-core-avr avrdude"; exit 1; }
	mkdir -p $@

.PHONY: flash
flash: $(BUILD)/uno_sprayer.hex
	avrdude -p m328p -c arduino -P $(PORT) -b $(UPLOAD_BAUD) -U flash:w:$<:i
