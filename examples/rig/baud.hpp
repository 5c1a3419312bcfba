#pragma once

namespace examples::rig {

/// The rate that an open serial device runs at, or 0 if it does not say.
int baud_of(int device);

/// Sets a rate that termios has no constant for. False if the system has no way to.
bool set_custom_baud(int device, int baud);

}  // namespace examples::rig
