// Programs as JSON, and the envelope that gives a JSON file its version and its checksum.
#pragma once

#include <string>
#include <string_view>

#include "runtime/program/program.h"
#include "runtime/program/serialization/custom_ops.h"

namespace gs::program {

inline constexpr int kFormatVersion = 1;
inline constexpr size_t kMaxJsonDepth = 128;

std::string to_json(const Program& program);
// Parses a program. Throws ValueError if the text is invalid, or needs an op that is not loaded.
Program from_json(std::string_view text, SameEntries same = nullptr);

// Wraps a JSON text in the envelope.
std::string add_envelope(std::string_view content);
// Returns the JSON text within an envelope. Throws ValueError for damage, and for a newer version.
std::string_view open_envelope(std::string_view text);
// Throws ValueError if a JSON text is nested more deeply than the limit.
void check_depth(std::string_view text);

}  // namespace gs::program
