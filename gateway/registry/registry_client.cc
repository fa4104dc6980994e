#include "gateway/registry/registry_client.h"

#include <google/protobuf/json/json.h>
#include <google/protobuf/struct.pb.h>

#include <set>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/text.h"
#include "market/writer_schemas.h"

namespace tickgate::gateway {
namespace {

using google::protobuf::Struct;
using google::protobuf::Value;

const Value& Member(const Struct& object, std::string_view name) {
  const auto found = object.fields().find(name);
  return found != object.fields().end() ? found->second : Value::default_instance();
}

std::string InPath(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.'
                   ? std::string(1, c)
                   : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
  }
  return escaped;
}

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(absl::StrCat("that schema is past the limits of ",
                                                   market::kMaxSchemaBytes, " bytes and ",
                                                   market::kMaxSchemaReferences, " references"));
}

// A schema and, before it, those that it refers to.
class Gatherer {
 public:
  explicit Gatherer(const RegistryGet& get) : get_(get) {}

  // Returns its schemaType.
  absl::StatusOr<std::string> Gather(const std::string& path, const std::string& name) {
    const absl::StatusOr<Struct> answer = Ask(path, name);
    if (!answer.ok()) return answer.status();
    const std::string& type = Member(*answer, "schemaType").string_value();
    const std::string& text = Member(*answer, "schema").string_value();
    if (type == "JSON") return type;
    if ((bytes += text.size()) > market::kMaxSchemaBytes) return TooLarge();
    for (const Value& item : Member(*answer, "references").list_value().values()) {
      const Struct& reference = item.struct_value();
      const std::string& other = Member(reference, "name").string_value();
      if (!names_.insert(other).second) continue;
      if (names_.size() > market::kMaxSchemaReferences) return TooLarge();
      const auto gathered =
          Gather(absl::StrFormat("/subjects/%s/versions/%.0f?deleted=true",
                                 InPath(Member(reference, "subject").string_value()),
                                 Member(reference, "version").number_value()),
                 other);
      if (!gathered.ok()) return gathered.status();
    }
    texts.push_back({name, text});
    return type;
  }

  std::vector<market::SchemaText> texts;
  size_t bytes = 0;

 private:
  absl::StatusOr<Struct> Ask(const std::string& path, const std::string& name) {
    const absl::StatusOr<HttpResponse> response = get_(path);
    if (absl::IsResourceExhausted(response.status())) return TooLarge();
    if (!response.ok()) return absl::UnavailableError(response.status().message());
    Struct answer;
    const bool is_json = google::protobuf::json::JsonStringToMessage(response->body, &answer).ok();
    const int status = response->status;
    if (status == 200 && is_json && Member(answer, "schema").has_string_value()) return answer;
    // A wrong URL or a proxy may refuse too. Only the registry gives a code of five digits.
    if ((status == 404 || status == 403) && Member(answer, "error_code").number_value() >= 10'000) {
      return absl::NotFoundError(absl::StrCat(
          "the registry ", status == 404 ? "does not have " : "denies the gateway ",
          name.empty() ? "that schema" : "its reference " + Printable(name.substr(0, 200)),
          status == 404 ? "; give the producer and the gateway the same registry"
                        : "; grant it the right to read the subject"));
    }
    return absl::UnavailableError(
        absl::StrCat("it answers with HTTP status ", status,
                     status == 401 || status == 403  ? "; check the gateway's credentials for it"
                     : status < 500 && status != 429 ? " and no schema; check the URL"
                                                     : ""));
  }

  const RegistryGet& get_;
  std::set<std::string> names_;
};

absl::Status ReadSecret(const std::string& file, std::string& secret) {
  if (file.empty()) return absl::OkStatus();
  absl::StatusOr<std::string> text = ReadSecretFile(file);
  if (text.ok()) secret = *text;
  return text.status();
}

}  // namespace

RegistryGet ConnectToRegistry(const RegistryOptions& options, const std::atomic<bool>& cancelled) {
  return [options, &cancelled](const std::string& path) -> absl::StatusOr<HttpResponse> {
    HttpRequest request{.url = absl::StrCat(absl::StripSuffix(options.url, "/"), path),
                        .ca = options.ca,
                        .cert = options.cert,
                        .key = options.key,
                        .user = options.user,
                        .password = options.password,
                        .token = options.token,
                        .max_bytes = 4 * market::kMaxSchemaBytes,  // With its escapes.
                        .cancelled = &cancelled};
    absl::Status status = ReadSecret(options.password_file, request.password);
    status.Update(ReadSecret(options.token_file, request.token));
    if (!status.ok()) return absl::UnavailableError(status.message());
    return HttpGet(request);
  };
}

absl::StatusOr<FetchedSchema> FetchSchema(const RegistryGet& get, std::string_view id) {
  Gatherer gatherer(get);
  // No registry has an id past 31 bits, and one may answer as if the URL were wrong.
  if (id.size() == 4 && static_cast<int8_t>(id[0]) < 0) {
    return absl::NotFoundError("no registry gives such an id; check the producer's serializer");
  }
  const absl::StatusOr<std::string> type = gatherer.Gather(
      absl::StrCat(id.size() == 4 ? "/schemas/ids/" : "/schemas/guids/", market::SchemaIdText(id)),
      "");
  if (!type.ok()) return type.status();
  if (*type == "JSON") return FetchedSchema();
  const absl::StatusOr<market::WriterSchemaRef> schema =
      *type == "PROTOBUF"                ? market::ParseProtobufSchema(gatherer.texts)
      : type->empty() || *type == "AVRO" ? market::ParseAvroSchema(gatherer.texts)
                                         : absl::InvalidArgumentError("its type is not known");
  if (schema.ok()) return FetchedSchema{*schema, gatherer.bytes};
  return absl::InvalidArgumentError(
      absl::StrCat("that schema cannot be used: ", schema.status().message()));
}

}  // namespace tickgate::gateway
