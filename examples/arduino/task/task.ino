// Runs the whole task that `rig control` exported, with no computer. Put its task.h and task.c beside this
// file, and fill in measure() and drive() as they were for rig. It needs a 32-bit board. See
// docs/exported-models.md.

#include "task.h"

const int START_PIN = 2;  // a switch to ground: closed runs the task, open stops it and clears a fault
const int FAULT_PIN = 13;
const int PWM_PIN = 9;
const int DIRECTION_PIN = 8;
const task_real INPUT_BOUND = 1;  // rig's --max-input
const unsigned long PERIOD_US = static_cast<unsigned long>(1e6 * TASK_DT + 0.5);

void measure(task_real* y) {
  for (int s = 0; s < TASK_READINGS; ++s) y[s] = static_cast<task_real>(analogRead(A0 + s) - 512) / 512;
}

void drive(const task_real* u) {
  digitalWrite(DIRECTION_PIN, u[0] < 0 ? HIGH : LOW);
  analogWrite(PWM_PIN, static_cast<int>(lround(255 * fabs(u[0]) / INPUT_BOUND)));
}

task_state state;
unsigned long last_sample = 0;

void setup() {
  pinMode(START_PIN, INPUT_PULLUP);
  pinMode(FAULT_PIN, OUTPUT);
  pinMode(PWM_PIN, OUTPUT);
  pinMode(DIRECTION_PIN, OUTPUT);
  task_reset(&state);
  last_sample = micros();
}

void loop() {
  if (micros() - last_sample < PERIOD_US) return;
  last_sample += PERIOD_US;
  task_real y[TASK_READINGS], u[TASK_INPUTS] = {};
  int status = TASK_OK;
  if (digitalRead(START_PIN) == LOW) {
    measure(y);
    status = task_step(&state, y, u);
  } else {
    task_reset(&state);
  }
  drive(u);
  digitalWrite(FAULT_PIN, status == TASK_OK ? LOW : HIGH);
}
