// What the sketch and Arduino's Stream and Print ask of a board.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include <algorithm>

enum { LOW = 0, HIGH = 1, OUTPUT = 1, INPUT_PULLUP = 2, A0 = 14 };

inline float constrain(float value, float low, float high) { return std::clamp(value, low, high); }

unsigned long micros();
inline unsigned long millis() { return micros() / 1000; }
void noInterrupts();
void interrupts();
inline void pinMode(int, int) {}
void digitalWrite(int pin, int level);
void analogWrite(int pin, int duty);
int digitalRead(int pin);
int analogRead(int pin);
