#include "cli/feed/text_source.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tickgate::cli {
namespace {

using Piece = absl::StatusOr<std::string_view>;
using std::string_view_literals::operator""sv;

constexpr size_t kPieceBytes = size_t{64} << 10;

template <typename T, typename... Arguments>
Source MakeSource(Arguments&&... arguments) {
  return
      [self = std::make_shared<T>(std::forward<Arguments>(arguments)...)] { return self->Next(); };
}

class File {
 public:
  File(int descriptor, std::function<bool()> go_on)
      : descriptor_(descriptor), go_on_(std::move(go_on)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ != STDIN_FILENO) close(descriptor_);
  }

  Piece Next() {
    while (go_on_()) {
      pollfd wanted{.fd = descriptor_, .events = POLLIN};
      if (poll(&wanted, 1, /*timeout=*/200) <= 0) continue;
      const ssize_t size = read(descriptor_, buffer_.data(), buffer_.size());
      if (size >= 0) return std::string_view(buffer_.data(), size);
      if (errno != EINTR && errno != EAGAIN) return absl::ErrnoToStatus(errno, "cannot read");
    }
    return absl::CancelledError("interrupted");
  }

 private:
  const int descriptor_;
  const std::function<bool()> go_on_;
  std::array<char, kPieceBytes> buffer_{};
};

class Gunzip {
 public:
  explicit Gunzip(Source bytes) : bytes_(std::move(bytes)) {
    constexpr int kGzipOnly = 16;
    result_ = inflateInit2(&stream_, MAX_WBITS + kGzipOnly);
  }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip() { inflateEnd(&stream_); }

  Piece Next() {
    while (result_ == Z_OK || result_ == Z_STREAM_END || result_ == Z_BUF_ERROR) {
      // After a full buffer there may be more output without more input.
      const bool drained =
          result_ == Z_STREAM_END || stream_.avail_out > 0 || stream_.total_in == 0;
      if (stream_.avail_in == 0 && drained) {
        Piece piece = bytes_();
        if (!piece.ok() || (piece->empty() && result_ == Z_STREAM_END)) return piece;
        if (piece->empty()) return absl::DataLossError("the gzip data is cut short");
        stream_.next_in = reinterpret_cast<const Bytef*>(piece->data());
        stream_.avail_in = piece->size();
      }
      if (result_ == Z_STREAM_END) inflateReset(&stream_);  // Files joined with cat.
      stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
      stream_.avail_out = buffer_.size();
      result_ = inflate(&stream_, Z_NO_FLUSH);
      const size_t size = buffer_.size() - stream_.avail_out;
      if (size > 0) return std::string_view(buffer_.data(), size);
    }
    return absl::DataLossError(absl::StrCat("the gzip data is damaged: ",
                                            stream_.msg != nullptr ? stream_.msg : "unreadable"));
  }

 private:
  const Source bytes_;
  z_stream stream_{};
  int result_ = Z_OK;
  std::array<char, kPieceBytes> buffer_{};
};

class FromUtf16 {
 public:
  FromUtf16(Source bytes, bool big_endian) : bytes_(std::move(bytes)), big_endian_(big_endian) {}

  Piece Next() {
    text_.clear();
    while (text_.empty()) {
      if (broken_) return absl::DataLossError("the UTF-16 text is damaged or cut short");
      Piece piece = bytes_();
      if (!piece.ok() || (piece->empty() && undecoded_.empty())) return piece;
      broken_ = piece->empty();
      undecoded_.append(*piece);
      undecoded_.erase(0, Decode());
    }
    return text_;
  }

 private:
  uint32_t UnitAt(size_t at) const {
    const uint32_t first = static_cast<uint8_t>(undecoded_[at]);
    const uint32_t second = static_cast<uint8_t>(undecoded_[at + 1]);
    return big_endian_ ? (first << 8) | second : (second << 8) | first;
  }

  // Returns how many bytes it has used.
  size_t Decode() {
    size_t at = 0;
    for (; at + 2 <= undecoded_.size(); at += 2) {
      uint32_t code = UnitAt(at);
      if (code >= 0xD800 && code < 0xE000) {
        if (at + 4 > undecoded_.size()) break;
        const uint32_t low = UnitAt(at + 2);
        broken_ = code >= 0xDC00 || low < 0xDC00 || low >= 0xE000;
        if (broken_) break;
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        at += 2;
      }
      constexpr std::array<uint32_t, 4> kLeads = {0x00, 0xC0, 0xE0, 0xF0};
      int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
      text_.push_back(static_cast<char>(kLeads[trailing] | (code >> (6 * trailing))));
      while (trailing-- > 0) {
        text_.push_back(static_cast<char>(0x80 | ((code >> (6 * trailing)) & 0x3F)));
      }
    }
    return at;
  }

  const Source bytes_;
  const bool big_endian_;
  std::string undecoded_;
  std::string text_;
  bool broken_ = false;
};

// Holds back the first bytes until `choose` has seen them, then gives what its choice gives.
class Sniffer {
 public:
  using Choose = absl::StatusOr<Source> (*)(std::string_view head, Source whole);

  Sniffer(Source bytes, Choose choose) : bytes_(std::move(bytes)), choose_(choose) {}

  Piece Next() {
    if (chosen_) return chosen_();
    constexpr size_t kMagicBytes = 4;
    while (head_.size() < kMagicBytes && !ended_) {
      Piece piece = bytes_();
      if (!piece.ok()) return piece;
      head_.append(*piece);
      ended_ = piece->empty();
    }
    auto chosen = choose_(head_, [this]() -> Piece {
      if (!std::exchange(head_given_, true)) return head_;
      return ended_ ? std::string_view() : bytes_();
    });
    if (!chosen.ok()) return chosen.status();
    chosen_ = *std::move(chosen);
    return chosen_();
  }

 private:
  const Source bytes_;
  const Choose choose_;
  std::string head_;
  bool ended_ = false;
  bool head_given_ = false;
  Source chosen_;
};

absl::StatusOr<Source> Decompress(std::string_view head, Source whole) {
  if (head.starts_with("\x1f\x8b")) return MakeSource<Gunzip>(std::move(whole));
  for (const auto& [magic, tool] : {std::pair{"\x28\xb5\x2f\xfd"sv, "zstd -dc"},
                                    {"\xfd\x37zX"sv, "xz -dc"},
                                    {"BZh"sv, "bzip2 -dc"},
                                    {"PK\x03\x04"sv, "unzip -p"}}) {
    if (head.starts_with(magic)) {
      return absl::InvalidArgumentError(absl::StrCat("only gzip is unpacked here: use `", tool,
                                                     " FILE | tickgate publish TOPIC -`"));
    }
  }
  return whole;
}

absl::StatusOr<Source> Transcode(std::string_view head, Source whole) {
  // JSON starts with an ASCII character, so a zero byte shows UTF-16 that has no mark.
  if (head.size() < 2) return whole;
  const bool big_endian = head.starts_with("\xfe\xff") || (head[0] == '\0' && head[1] != '\0');
  const bool little_endian = head.starts_with("\xff\xfe") || (head[0] != '\0' && head[1] == '\0');
  if (!big_endian && !little_endian) return whole;
  return MakeSource<FromUtf16>(std::move(whole), big_endian);
}

}  // namespace

absl::StatusOr<Source> OpenFile(const std::string& path, std::function<bool()> go_on) {
  const int descriptor = path == "-" ? STDIN_FILENO : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", path));
  return MakeSource<File>(descriptor, std::move(go_on));
}

Source AsUtf8(Source bytes) {
  return MakeSource<Sniffer>(MakeSource<Sniffer>(std::move(bytes), &Decompress), &Transcode);
}

}  // namespace tickgate::cli
