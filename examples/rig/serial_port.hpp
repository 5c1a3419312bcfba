#pragma once

#include <cstddef>
#include <string>

#include "rig/descriptor.hpp"

namespace examples::rig {

/// What lies between rig and the plant.
struct Wire {
  enum class Kind { pipe, pseudo_terminal, cable };

  Kind kind = Kind::pipe;
  int baud = 0;  ///< 0 if the rate sets no limit

  /// The seconds that so many bytes take, each with a start bit and a stop bit.
  double time_for(std::size_t bytes) const { return baud > 0 ? 10.0 * static_cast<double>(bytes) / baud : 0; }
};

struct SerialPort {
  Descriptor file;
  Wire wire;
};

/// Opens a device as raw 8N1 with no flow control, whatever another program left set, and asks for low
/// latency. A rate of 0 keeps the device's. Throws BadInput.
SerialPort open_serial_port(const std::string& device, int baud);

/// The bytes that were written to a device and have not yet left.
std::size_t bytes_queued(const Descriptor& device);

}  // namespace examples::rig
