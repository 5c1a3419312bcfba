// An Arduino on a computer, with the core's own Stream and Print.
//
//   arduino_board sketch FD    runs the sketch on that open descriptor, and prints each new motor drive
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

class Port final : public Stream {
 public:
  int file = -1;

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

  size_t write(uint8_t byte) override { return ::write(file, &byte, 1) == 1 ? 1 : 0; }

 private:
  int next_ = -1;
} Serial;

}  // namespace

unsigned long micros() { return now_us; }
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

#include "arduino/rig_plant/rig_plant.ino"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (std::string(argv[1]) == "parse") {
    Serial.file = ::open(argv[2], O_RDONLY);
    for (; Serial.available() > 0; Serial.find('\n')) std::printf("%.9g\n", Serial.parseFloat());
    return 0;
  }
  Serial.file = std::stoi(argv[2]);
  for (setup();;) loop();
}
