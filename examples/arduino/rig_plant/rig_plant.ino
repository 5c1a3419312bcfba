// A plant for rig: one sensor on A0, and one motor with its PWM on pin 9 and its direction on pin 8.
// For your own, change the constants, measure() and drive(). See docs/serial.md.
//
//   rig explore --device /dev/ttyACM0 --baud 115200 --states 1 --inputs 1 --dt 0.02 --steps 3000 --max-input
//   1

const int STATES = 1;
const int INPUTS = 1;
const unsigned long BAUD = 115200;
const unsigned long PERIOD_US = 20000;            // rig's --dt
const unsigned long WATCHDOG_US = 5 * PERIOD_US;  // this long without a good reply brings the safe input
const float SAFE_INPUT[INPUTS] = {0};             // rig's --safe-input
const float INPUT_BOUND = 1;
const int DECIMALS = 5;
const int PWM_PIN = 9;
const int DIRECTION_PIN = 8;

void measure(float* x) { x[0] = (analogRead(A0) - 512) / 512.0f; }

void drive(const float* u) {
  digitalWrite(DIRECTION_PIN, u[0] < 0 ? HIGH : LOW);
  analogWrite(PWM_PIN, lround(255 * fabs(u[0]) / INPUT_BOUND));
}

float applied[INPUTS];
char reply[12 * INPUTS + 1];  // rig sends at most 12 bytes a number
unsigned int reply_length = 0;
unsigned long last_sample = 0;
unsigned long last_reply = 0;

void apply(const float* u) {
  for (int k = 0; k < INPUTS; ++k) applied[k] = constrain(u[k], -INPUT_BOUND, INPUT_BOUND);
  drive(applied);
}

// A line with anything but INPUTS numbers is ignored, and so does not feed the watchdog.
void obey(char* text) {
  float u[INPUTS];
  for (int k = 0; k < INPUTS; ++k) {
    const char* start = text;
    u[k] = strtod(start, &text);
    if (text == start || !isfinite(u[k])) return;
  }
  if (*text != '\0') return;
  apply(u);
  last_reply = micros();
}

// Takes one byte and never waits, so that nothing on the cable can hold up the samples or the watchdog.
void read_reply() {
  const int byte_read = Serial.read();
  if (byte_read == '\n') {
    if (reply_length < sizeof reply) {
      reply[reply_length] = '\0';
      obey(reply);
    }
    reply_length = 0;
  } else if (byte_read >= 0 && reply_length < sizeof reply) {
    reply[reply_length++] = byte_read == 0 ? '?' : byte_read;
  }
}

// The states, and then the inputs that really acted, so that rig learns from those.
void report() {
  float x[STATES];
  measure(x);
  for (int k = 0; k < STATES + INPUTS; ++k) {
    Serial.print(k < STATES ? x[k] : applied[k - STATES], DECIMALS);
    Serial.print(k + 1 < STATES + INPUTS ? ' ' : '\n');
  }
}

void setup() {
  pinMode(PWM_PIN, OUTPUT);
  pinMode(DIRECTION_PIN, OUTPUT);
  apply(SAFE_INPUT);
  Serial.begin(BAUD);
  last_sample = micros();
}

void loop() {
  read_reply();
  const unsigned long now = micros();
  if (now - last_reply > WATCHDOG_US) apply(SAFE_INPUT);
  if (now - last_sample >= PERIOD_US) {
    last_sample += PERIOD_US;
    report();
  }
}
