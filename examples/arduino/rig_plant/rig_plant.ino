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
const float INPUT_BOUND = 1;                      // at least rig's --max-input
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

// The line that is on its way out. Serial's own print waits for room: on a Leonardo whose cable is out, for
// 250 ms a digit, with the motor running.
struct Outbox : Print {
  uint8_t text[(13 + DECIMALS) * (STATES + INPUTS)];
  int length = 0;
  int sent = 0;

  size_t write(uint8_t character) override {
    if (length == static_cast<int>(sizeof text)) return 0;
    text[length++] = character;
    return 1;
  }

  // Hands on what the port takes without a wait. A write that fills a USB packet waits too, so a byte is
  // left.
  void send() {
    if (length == 0) return;
#ifdef __AVR_ATmega32U4__
    noInterrupts();  // or the start of a USB frame could take the room away
#endif
    const int room = Serial.availableForWrite() - 1;
    const int count = room < length - sent ? room : length - sent;
    if (count > 0) {
      Serial.write(text + sent, count);
      sent += count;
    }
#ifdef __AVR_ATmega32U4__
    interrupts();
#endif
    if (sent == length) sent = length = 0;
  }
} outbox;

void apply(const float* u) {
  for (int k = 0; k < INPUTS; ++k) applied[k] = constrain(u[k], -INPUT_BOUND, INPUT_BOUND);
  drive(applied);
}

// rig writes no zero before a digit, so "01" is a 0.1 that was damaged.
bool lost_its_point(const char* number) {
  while (*number == ' ' || *number == '-') ++number;
  return number[0] == '0' && number[1] >= '0' && number[1] <= '9';
}

// A line with anything but INPUTS numbers within the bound is ignored, and so does not feed the watchdog.
void obey(char* text) {
  float u[INPUTS];
  for (int k = 0; k < INPUTS; ++k) {
    const char* start = text;
    u[k] = strtod(start, &text);
    const bool allowed = fabs(u[k]) <= 1.0001f * INPUT_BOUND;  // strtod may round the bound itself upwards
    if (text == start || !allowed || lost_its_point(start)) return;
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
  if (outbox.length > 0) return;  // nobody is reading
  for (int k = 0; k < STATES + INPUTS; ++k) {
    outbox.print(k < STATES ? x[k] : applied[k - STATES], DECIMALS);
    outbox.print(k + 1 < STATES + INPUTS ? ' ' : '\n');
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
  outbox.send();
}
