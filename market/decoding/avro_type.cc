#include "market/decoding/avro_type.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "market/decoding/connect.h"
#include "market/decoding/problems.h"

namespace tickgate::market {
namespace {

namespace dom = simdjson::dom;
using Kind = AvroType::Kind;

constexpr auto kKinds = std::to_array<std::pair<std::string_view, Kind>>({
    {"null", Kind::kNull},
    {"boolean", Kind::kBoolean},
    {"int", Kind::kLong},
    {"long", Kind::kLong},
    {"float", Kind::kFloat},
    {"double", Kind::kDouble},
    {"bytes", Kind::kBytes},
    {"string", Kind::kString},
    {"fixed", Kind::kFixed},
    {"enum", Kind::kEnum},
    {"array", Kind::kArray},
    {"map", Kind::kMap},
    {"record", Kind::kRecord},
    {"error", Kind::kRecord},
});

std::string_view TextOf(dom::element object, std::string_view name) {
  std::string_view text;
  return object[name].get(text) == simdjson::SUCCESS ? text : "";
}

// Avro says to ignore a logical type that does not suit the type.
void Annotate(dom::element json, AvroType& type) {
  std::string_view logical = TextOf(json, "logicalType");
  if (type.kind == Kind::kBytes || type.kind == Kind::kFixed) {
    type.decimal = logical == "decimal";
    if (json["scale"].get(type.scale) != simdjson::SUCCESS) type.scale = 0;
  } else if (type.kind == Kind::kLong) {
    type.local = logical.starts_with("local-");
    if (type.local) logical.remove_prefix(6);
    type.logical = logical == "date"               ? Logical::kDate
                   : logical == "timestamp-millis" ? Logical::kMillis
                   : logical == "timestamp-micros" ? Logical::kMicros
                   : logical == "timestamp-nanos"  ? Logical::kNanos
                                                   : ConnectLogical(TextOf(json, "connect.name"));
  } else if (type.kind == Kind::kRecord) {
    type.decimal = TextOf(json, "connect.name") == kVariableScaleDecimal &&
                   type.children.size() == 2 && type.children[0]->kind == Kind::kLong &&
                   type.children[1]->kind == Kind::kBytes;
  }
}

// Each step gives null, or false, once it has set the problem.
class Parser {
 public:
  explicit Parser(std::deque<AvroType>& types) : types_(types) {}

  const std::string& problem() const { return problem_; }

  const AvroType* Parse(dom::element json, std::string_view space) {
    if (dom::array branches; json.get(branches) == simdjson::SUCCESS) {
      return ParseUnion(branches, space);
    }
    std::string_view word;
    const bool is_word = json.get(word) == simdjson::SUCCESS;
    if (!is_word) {
      dom::element inner;
      if (json["type"].get(inner) != simdjson::SUCCESS) return Fail("a type has no \"type\"");
      if (inner.get(word) != simdjson::SUCCESS) return Parse(inner, space);
    }
    const auto* kind = std::ranges::find(kKinds, word, &std::pair<std::string_view, Kind>::first);
    if (kind == kKinds.end() || (is_word && kind->second > Kind::kString)) return Find(word, space);
    AvroType& type = types_.emplace_back(kind->second);
    if (type.kind > Kind::kString && !ParseParts(json, space, type)) return nullptr;
    Annotate(json, type);
    return &type;
  }

 private:
  std::nullptr_t Fail(std::string problem) {
    if (problem_.empty()) problem_ = std::move(problem);
    return nullptr;
  }

  const AvroType* Find(std::string_view name, std::string_view space) {
    auto found = named_.find(absl::StrCat(space, ".", name));
    if (found == named_.end()) found = named_.find(std::string(name));
    if (found != named_.end()) return found->second;
    return Fail(absl::StrCat("the type ", Excerpt(name), " is not defined"));
  }

  const AvroType* ParseUnion(dom::array branches, std::string_view space) {
    AvroType& type = types_.emplace_back(Kind::kUnion);
    for (const dom::element branch : branches) {
      const AvroType* child = type.children.emplace_back(Parse(branch, space));
      if (child == nullptr) return nullptr;
      if (child->kind == Kind::kUnion) return Fail("a union holds a union");
    }
    return &type;
  }

  bool AddChild(dom::element json, std::string_view name, std::string_view space, AvroType& type) {
    dom::element child;
    if (json[name].get(child) != simdjson::SUCCESS) return Lacks(name);
    return type.children.emplace_back(Parse(child, space)) != nullptr;
  }

  bool Lacks(std::string_view name) {
    Fail(absl::StrCat("a type lacks a valid \"", name, "\""));
    return false;
  }

  bool ParseParts(dom::element json, std::string_view space, AvroType& type) {
    if (type.kind == Kind::kArray) return AddChild(json, "items", space, type);
    if (type.kind == Kind::kMap) return AddChild(json, "values", space, type);

    std::string_view name = TextOf(json, "name");
    if (json["namespace"].is_string()) space = TextOf(json, "namespace");
    if (const size_t dot = name.rfind('.'); dot != std::string_view::npos) {
      space = name.substr(0, dot);
      name.remove_prefix(dot + 1);
    }
    if (name.empty() || space.size() > kMaxNamespaceBytes) return Lacks("name");
    named_[space.empty() ? std::string(name) : absl::StrCat(space, ".", name)] = &type;
    if (type.kind == Kind::kFixed) {
      return (json["size"].get(type.size) == simdjson::SUCCESS && type.size >= 0) || Lacks("size");
    }

    const std::string_view list = type.kind == Kind::kEnum ? "symbols" : "fields";
    dom::array items;
    if (json[list].get(items) != simdjson::SUCCESS) return Lacks(list);
    std::set<std::string_view> seen;
    for (const dom::element item : items) {
      if (type.kind == Kind::kRecord) {
        name = TextOf(item, "name");
        if (!AddChild(item, "type", space, type)) return false;
      } else if (item.get(name) != simdjson::SUCCESS) {
        return Lacks(list);
      }
      if (name.empty() || !seen.insert(name).second) return Lacks(list);
      type.names.emplace_back(name);
    }
    return true;
  }

  static constexpr size_t kMaxNamespaceBytes = 512;  // It is copied into each name within it.

  std::deque<AvroType>& types_;
  std::map<std::string, const AvroType*> named_;
  std::string problem_;
};

}  // namespace

absl::StatusOr<const AvroType*> ParseAvroTypes(std::span<const SchemaText> texts,
                                               std::deque<AvroType>& types) {
  Parser parser(types);
  const AvroType* last = nullptr;
  for (const SchemaText& text : texts) {
    dom::parser json;
    dom::element root;
    simdjson::error_code error = json.allocate(text.text.size(), kMaxSchemaDepth);
    if (error == simdjson::SUCCESS) error = json.parse(text.text).get(root);
    if (error != simdjson::SUCCESS) {
      return absl::InvalidArgumentError(
          error == simdjson::DEPTH_ERROR
              ? absl::StrCat("it is nested more than ", kMaxSchemaDepth, " deep")
              : "it is not JSON");
    }
    last = parser.Parse(root, "");
    if (last == nullptr) return absl::InvalidArgumentError(parser.problem());
  }
  return last;
}

}  // namespace tickgate::market
