// An Arduino on a computer, with the core's own Stream and Print.
//
//   arduino_board sketch FD    runs the sketch on that open descriptor, and prints each new motor drive
//   arduino_board pulled N     runs it as a Leonardo that gets 0.5 and then loses its host, with room for N
//   more
//                              bytes, and prints each drive and then the milliseconds until the motor stopped
//   arduino_board frozen N     the same, but the host goes on with its USB frames and only stops reading
//   arduino_board parse FILE   prints what parseFloat reads on each line

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "Arduino.h"
#include "Print.inc"
#include "Stream.inc"

namespace {

// The board's clock runs only while it waits for a byte or reads one.
unsigned long now_us = 0;
int direction = 1;
int motor = 256;  // no duty, so that the first is printed
double level = 0;
bool interruptible = true;

class Port final : public Stream {
 public:
  int file = -1;
  int room = -1;        // in the last free USB packet, once nobody reads
  bool frames = false;  // each sends off a packet that has been begun

  void begin(unsigned long) {}
  int available() override { return peek() >= 0 ? 1 : 0; }

  int peek() override {
    pollfd request{file, POLLIN, 0};
    unsigned char byte = 0;
    if (next_ < 0 && ::poll(&request, 1, 1) == 1 && ::read(file, &byte, 1) == 1) next_ = byte;
    now_us += next_ < 0 ? 1000 : 87;
    return next_;
  }

  int read() override {
    const int byte = peek();
    next_ = -1;
    return byte;
  }

  /// While the host reads, the room is small, so that a line goes out in pieces.
  int availableForWrite() override {
    const int seen = room < 0 ? 8 : room;
    if (frames && interruptible && room < packet) room = 0;
    return seen;
  }

  size_t write(uint8_t byte) override { return write(&byte, 1); }

  /// As the core's USB_Send, it waits 250 ms for room, also for the empty packet that follows a full one.
  size_t write(const uint8_t* bytes, size_t count) override {
    if (room < 0) return ::write(file, bytes, count) > 0 ? count : 0;
    room = std::max(room - static_cast<int>(count), 0);
    if (room > 0) return count;
    now_us += 250'000;
    return 0;
  }

 private:
  static constexpr int packet = 64;
  int next_ = -1;
} Serial;

}  // namespace

unsigned long micros() { return now_us; }
void noInterrupts() { interruptible = false; }
void interrupts() { interruptible = true; }
void digitalWrite(int, int pin_level) { direction = pin_level == HIGH ? -1 : 1; }

void analogWrite(int, int duty) {
  if (direction * duty == motor) return;
  motor = direction * duty;
  std::printf("%d\n", motor);
  std::fflush(stdout);
}

/// Each reading is a step of x⁺ = 0.8 x + 0.15 u.
int analogRead(int) {
  level = 0.8 * level + 0.15 * motor / 255;
  return static_cast<int>(lround(512 + 512 * level));
}

#define __AVR_ATmega32U4__  // NOLINT(bugprone-reserved-identifier): the compiler's name for a Leonardo
#include "arduino/rig_plant/rig_plant.ino"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (std::string(argv[1]) == "parse") {
    Serial.file = ::open(argv[2], O_RDONLY);
    for (; Serial.available() > 0; Serial.find('\n')) std::printf("%.9g\n", Serial.parseFloat());
    return 0;
  }
  if (std::string(argv[1]) != "sketch") {
    int ends[2];
    if (::pipe(ends) != 0 || ::write(ends[1], "0.5\n", 4) != 4) return 1;
    Serial.file = ends[0];
    Serial.room = std::stoi(argv[2]);
    Serial.frames = std::string(argv[1]) == "frozen";
    for (setup(); motor == 0;) loop();
    while (motor != 0) loop();
    std::printf("%lu\n", now_us / 1000);
    return 0;
  }
  Serial.file = std::stoi(argv[2]);
  for (setup();;) loop();
}
