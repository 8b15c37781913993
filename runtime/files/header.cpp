#include "runtime/files/header.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "runtime/base/message.h"
#include "runtime/files/checksum.h"

namespace gs::files {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, kDTypeCount> kTypes{
    "BOOL", "I8", "U8", "I16", "I32", "I64", "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32", "F64"};

constexpr std::string_view kMetadataKey = "__metadata__";
// Any one of these keys marks a file as gradsmith's, so one flipped bit cannot make it pass for a
// file without checksums.
constexpr std::string_view kHeaderSumKey = "gradsmith_header_checksum";
constexpr std::string_view kVersionKey = "gradsmith_format";
constexpr std::string_view kTensorSumsKey = "gradsmith_checksums";

// The header's checksum is at a fixed offset. It covers all bytes before the data, with its own
// digits taken as zeros.
constexpr std::string_view kOpening = R"({"__metadata__":{"gradsmith_header_checksum":")";
constexpr size_t kLengthBytes = 8;
constexpr size_t kSumDigits = 16;
constexpr size_t kSumOffset = kLengthBytes + kOpening.size();

// A streaming parser for the header. It builds no tree, so it rejects an invalid header at the
// first bad token.
class Parser final : public nlohmann::json_sax<Json> {
 public:
  explicit Parser(const Source& source) : source_(&source) {}
  Header take() { return std::move(header_); }

  bool null() override { return is_ignored() || (depth_ == 1 && in_metadata_) || refuse(); }
  bool boolean(bool /*value*/) override { return is_ignored() || refuse(); }
  bool number_integer(int64_t /*value*/) override { return is_ignored() || refuse(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return is_ignored() || refuse();
  }
  bool binary(binary_t& /*value*/) override { return refuse(); }

  bool number_unsigned(uint64_t value) override {
    if (is_ignored()) return true;
    if (depth_ != 3 || value > INT64_MAX) return refuse();
    Dims& numbers = field_ == "shape" ? entry().shape : offsets_;
    if (numbers.size() == kMaxRank) {
      fail<ValueError>("{}: '{}' has more than {} axes", source_->name(), name_, kMaxRank);
    }
    numbers.push_back(static_cast<int64_t>(value));
    return true;
  }

  bool string(std::string& value) override {
    if (is_ignored()) return true;
    if (depth_ != 2 || !(in_metadata_ || field_ == "dtype")) return refuse();
    (in_metadata_ ? header_.metadata[field_] : entry().type) = std::move(value);
    return true;
  }

  bool key(std::string& text) override {
    if (depth_ > 2) return true;
    if (!(depth_ == 1 ? names_ : fields_).insert(text).second) {
      source_->fail_damaged(message("its header has '{}' twice", text));
    }
    if (depth_ == 1) in_metadata_ = text == kMetadataKey;
    (depth_ == 1 ? name_ : field_) = std::move(text);
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ >= 2 && !is_ignored()) return refuse();
    if (depth_ == 1) {
      fields_ = decltype(fields_)();
      offsets_ = {};
      if (!in_metadata_) header_.entries.push_back({.name = name_});
    }
    return descend();
  }

  bool end_object() override {
    if (--depth_ != 1 || in_metadata_) return true;
    if (entry().type.empty() || !fields_.contains("shape") || offsets_.size() != 2) return refuse();
    entry().begin = offsets_[0];
    entry().end = offsets_[1];
    return true;
  }

  bool start_array(size_t /*size*/) override {
    if (!is_ignored() && (depth_ != 2 || in_metadata_ || field_ == "dtype")) return refuse();
    return descend();
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    source_->fail_damaged(message("its header is not JSON, from byte {} on", position));
  }

 private:
  static constexpr int kMaxDepth = 16;

  Entry& entry() { return header_.entries.back(); }
  // The `safetensors` package passes over the fields of an entry that it does not know.
  bool is_ignored() const {
    return depth_ >= 2 && !in_metadata_ && field_ != "dtype" && field_ != "shape" &&
           field_ != "data_offsets";
  }
  bool descend() { return ++depth_ <= kMaxDepth || refuse(); }
  [[noreturn]] bool refuse() const {
    source_->fail_damaged(depth_ == 0 ? "its header is not a JSON object"
                                      : message("the entry '{}' of its header is invalid", name_));
  }

  const Source* source_;
  Header header_;
  int depth_ = 0;
  bool in_metadata_ = false;
  std::string name_;
  std::string field_;
  std::unordered_set<std::string> names_;
  std::unordered_set<std::string> fields_;
  Dims offsets_;
};

std::string read_text(Source& source) {
  uint64_t length = 0;
  source.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes) {
    fail<ValueError>(
        "{} is damaged, or is no checkpoint: it claims a header of {} bytes, and the "
        "limit is {}",
        source.name(), length, kMaxHeaderBytes);
  }
  if (const auto size = source.size(); size && kLengthBytes + length > *size) {
    source.fail_truncated();
  }
  std::string text(reinterpret_cast<const char*>(&length), kLengthBytes);
  // The buffer grows piece by piece, since a stream may be far shorter than its header claims.
  for (size_t done = kLengthBytes; done < kLengthBytes + length; done = text.size()) {
    text.resize(std::min<size_t>(kLengthBytes + length, 2 * done + (1 << 16)));
    source.read(done, std::as_writable_bytes(std::span(text)).subspan(done));
  }
  return text;
}

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

void write_header_checksum(std::string& text) {
  text.replace(kSumOffset, kSumDigits, kSumDigits, '0');
  text.replace(kSumOffset, kSumDigits, checksum_text(checksum(std::as_bytes(std::span(text)))));
}

bool has_valid_checksum(std::string text) {
  if (text.size() < kSumOffset + kSumDigits) return false;
  const std::string stored = text.substr(kSumOffset, kSumDigits);
  write_header_checksum(text);
  return text.compare(kSumOffset, kSumDigits, stored) == 0;
}

void read_checksums(const Source& source, std::string text, Header& header) {
  const auto value_of = [&](std::string_view key) {
    const auto found = header.metadata.find(key);
    return found != header.metadata.end() ? std::string_view(found->second) : "";
  };
  // The version is checked first, since a later one may compute checksums differently.
  const uint64_t version = parse_number(value_of(kVersionKey), 10).value_or(0);
  if (version > kFormatVersion) {
    fail<ValueError>(
        "{} has format version {}, and this gradsmith reads up to {}: it needs a "
        "newer one, unless it is damaged",
        source.name(), version, kFormatVersion);
  }
  if (version == 0 || !has_valid_checksum(std::move(text))) {
    source.fail_damaged("its header does not match its checksum");
  }
  std::string_view sums = value_of(kTensorSumsKey);
  if (sums.size() != kSumDigits * header.entries.size()) {
    source.fail_damaged("it does not have one checksum for each tensor");
  }
  for (Entry& entry : header.entries) {
    entry.checksum = parse_number(sums.substr(0, kSumDigits), 16);
    if (!entry.checksum) source.fail_damaged(message("'{}' has no checksum", entry.name));
    sums.remove_prefix(kSumDigits);
  }
}

bool has_its_size(const Entry& entry) {
  if (entry.end < entry.begin) return false;
  const std::optional<DType> dtype = storage_dtype_of(entry.type);
  // An unknown type is an error only when that tensor is read, so the file's other tensors stay
  // usable.
  if (!dtype) return true;
  try {
    const uint64_t bytes = entry.end - entry.begin;
    const auto count = static_cast<uint64_t>(checked_numel(entry.shape));
    return bytes % item_size(*dtype) == 0 && bytes / item_size(*dtype) == count;
  } catch (const ValueError&) {
    return false;
  }
}

uint64_t checked_data_bytes(const Source& source, const std::vector<Entry>& entries) {
  std::vector<const Entry*> in_order;
  in_order.reserve(entries.size());
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::sort(in_order.begin(), in_order.end(), [](const Entry* a, const Entry* b) {
    return std::pair(a->begin, a->end) < std::pair(b->begin, b->end);
  });
  uint64_t end = 0;
  for (const Entry* entry : in_order) {
    if (entry->begin != end || !has_its_size(*entry)) {
      source.fail_damaged(message("'{}', {} {}, cannot lie at bytes {} to {}", entry->name,
                                  entry->type, entry->shape, entry->begin, entry->end));
    }
    end = entry->end;
  }
  return end;
}

std::string as_json(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::exception&) {
    throw ValueError("names and metadata must be valid UTF-8");
  }
}

bool is_reserved_key(std::string_view key) {
  return key == kHeaderSumKey || key == kVersionKey || key == kTensorSumsKey;
}

}  // namespace

std::string_view type_of(DType dtype) { return kTypes[static_cast<size_t>(dtype)]; }

std::optional<DType> dtype_of(std::string_view type) {
  const auto* const found = std::find(kTypes.begin(), kTypes.end(), type);
  if (found == kTypes.end()) return std::nullopt;
  return static_cast<DType>(found - kTypes.begin());
}

std::optional<DType> storage_dtype_of(std::string_view type) {
  if (type == "U16") return DType::Int16;
  if (type == "U32") return DType::Int32;
  if (type == "U64") return DType::Int64;
  return dtype_of(type);
}

Header read_header(Source& source) {
  std::string text = read_text(source);
  Parser parser(source);
  Json::sax_parse(text.begin() + kLengthBytes, text.end(), &parser);
  Header header = parser.take();
  header.data_start = text.size();
  if (std::any_of(header.metadata.begin(), header.metadata.end(),
                  [](const auto& item) { return is_reserved_key(item.first); })) {
    read_checksums(source, std::move(text), header);
  }
  header.data_bytes = checked_data_bytes(source, header.entries);
  const uint64_t end = header.data_start + header.data_bytes;
  if (const uint64_t size = source.size().value_or(end); size < end) {
    source.fail_damaged(message("it is truncated, to {} of its {} bytes", size, end));
  } else if (size > end) {
    source.fail_damaged(message("{} bytes follow its last tensor", size - end));
  }
  return header;
}

std::string format_header(const std::vector<Entry>& entries, const Metadata& metadata) {
  std::string text(kLengthBytes, '\0');
  text += message(R"({}{}","{}":"{}","{}":")", kOpening, checksum_text(0), kVersionKey,
                  kFormatVersion, kTensorSumsKey);
  for (const Entry& entry : entries) text += checksum_text(entry.checksum.value_or(0));
  text += '"';
  for (const auto& [key, value] : metadata) {
    if (is_reserved_key(key)) fail<ValueError>("the metadata key '{}' is reserved", key);
    text += message(",{}:{}", as_json(key), as_json(value));
  }
  text += '}';
  std::unordered_set<std::string_view> names{kMetadataKey};
  for (const Entry& entry : entries) {
    if (!names.insert(entry.name).second) fail<ValueError>("the name '{}' is taken", entry.name);
    std::string sizes;
    for (const int64_t size : entry.shape)
      sizes += (sizes.empty() ? "" : ",") + message("{}", size);
    text += message(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                    as_json(entry.name), entry.type, sizes, entry.begin, entry.end);
  }
  text += '}';
  // Readers that map the file want each tensor aligned.
  text.append((8 - text.size() % 8) % 8, ' ');
  const uint64_t length = text.size() - kLengthBytes;
  if (length > kMaxHeaderBytes) {
    fail<ValueError>(
        "the names and the values that are not tensors take {} bytes, and the limit "
        "is {}",
        length, kMaxHeaderBytes);
  }
  std::memcpy(text.data(), &length, kLengthBytes);
  write_header_checksum(text);
  return text;
}

}  // namespace gs::files
