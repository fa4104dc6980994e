#include "cli/feed/text_source.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace tickgate::cli {
namespace {

using Piece = absl::StatusOr<std::string_view>;
using std::string_view_literals::operator""sv;

constexpr size_t kPieceBytes = size_t{64} << 10;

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

// Moves what it can from its first argument to its second. The third says that the input has ended.
using Step = std::function<absl::Status(std::string&, std::string&, bool)>;

// Passes `bytes` through the step that `choose` gives for the first four of them.
Source Through(Source bytes, Step (*choose)(std::string_view head)) {
  return [=, step = Step(), in = std::string(), out = std::string(), status = absl::Status(),
          ended = false]() mutable -> Piece {
    out.clear();
    while (status.ok()) {
      if (!step && (in.size() >= 4 || ended)) step = choose(in);
      if (step) status = step(in, out, ended);
      if (!out.empty()) return out;
      if (!status.ok()) break;
      if (ended) return out;
      Piece piece = bytes();
      if (!piece.ok()) return piece;
      ended = piece->empty();
      in.append(*piece);
    }
    return status;
  };
}

absl::Status Pass(std::string& in, std::string& out, bool /*ended*/) {
  out.swap(in);
  return absl::OkStatus();
}

// Not gzread, which ends without an error at whatever follows a member and is not one.
absl::Status Inflate(z_stream& stream, std::string& in, std::string& out, bool ended) {
  out.resize(kPieceBytes);
  stream.next_in = reinterpret_cast<Bytef*>(in.data());
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  int result = Z_OK;
  // Files joined with cat have several members.
  while ((result = inflate(&stream, Z_NO_FLUSH)) == Z_STREAM_END) inflateReset(&stream);
  in.erase(0, in.size() - stream.avail_in);
  out.resize(out.size() - stream.avail_out);
  if (result != Z_OK && result != Z_BUF_ERROR) {
    return absl::DataLossError(absl::StrCat("the gzip data is damaged: ",
                                            stream.msg != nullptr ? stream.msg : "unreadable"));
  }
  const bool cut = ended && out.empty() && stream.total_in > 0;
  return cut ? absl::DataLossError("the gzip data is cut short") : absl::OkStatus();
}

Step Unpacking(std::string_view head) {
  if (head.starts_with("\x1f\x8b")) {
    const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* done) {
      inflateEnd(done);
      delete done;
    });
    constexpr int kGzipOnly = 16;
    inflateInit2(stream.get(), MAX_WBITS + kGzipOnly);
    return [stream](auto& in, auto& out, bool ended) { return Inflate(*stream, in, out, ended); };
  }
  for (const auto& [magic, tool] : {std::pair{"\x28\xb5\x2f\xfd"sv, "zstd -dc"},
                                    {"\xfd\x37zX"sv, "xz -dc"},
                                    {"BZh"sv, "bzip2 -dc"},
                                    {"PK\x03\x04"sv, "unzip -p"}}) {
    if (!head.starts_with(magic)) continue;
    return [advice = absl::StrCat("only gzip is unpacked here: use `", tool,
                                  " FILE | tickgate publish TOPIC -`")](auto&&...) {
      return absl::InvalidArgumentError(advice);
    };
  }
  return Pass;
}

Step Transcoding(std::string_view head) {
  // JSON starts with an ASCII character, so a zero byte shows UTF-16 that has no mark.
  const bool big_endian = head.starts_with("\xfe\xff") || head.starts_with('\0');
  if (!big_endian && !head.starts_with("\xff\xfe") && head.substr(0, 2).find('\0') != 1)
    return Pass;
  return [big_endian](std::string& in, std::string& out, bool ended) {
    return ConvertUtf16(in, big_endian, out) && (in.empty() || !ended)
               ? absl::OkStatus()
               : absl::DataLossError("the UTF-16 text is damaged or cut short");
  };
}

}  // namespace

absl::StatusOr<Source> OpenFile(const std::string& path, std::function<bool()> go_on) {
  const int descriptor = path == "-" ? STDIN_FILENO : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", path));
  return [file = std::make_shared<File>(descriptor, std::move(go_on))] { return file->Next(); };
}

Source AsUtf8(Source bytes) { return Through(Through(std::move(bytes), Unpacking), Transcoding); }

}  // namespace tickgate::cli
