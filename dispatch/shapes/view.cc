#include "dispatch/shapes/view.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/mutex.h"
#include "base/wire.h"
#include "dispatch/topics/quote.h"

namespace tickgate::dispatch {
namespace {

using absl::InvalidArgumentError;
using absl::StrCat;
using v1::Update;

// The views that exist, by their serialized requests.
struct Registry {
  Mutex mutex;
  absl::flat_hash_map<std::string, std::weak_ptr<const View>> views ABSL_GUARDED_BY(mutex);
  uint64_t last_id ABSL_GUARDED_BY(mutex) = 0;
};

Registry& TheRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

absl::Status CheckName(std::string_view name) {
  if (name.empty()) return InvalidArgumentError("a name in where or select is empty");
  if (name.size() <= View::kMaxNameBytes) return absl::OkStatus();
  return InvalidArgumentError(
      StrCat("the name ", Quote(name), " is longer than ", View::kMaxNameBytes, " bytes"));
}

// Calls `visit` with each field, and with its bytes from the tag on.
template <typename Visit>
void ForEachField(std::string_view message, Visit visit) {
  WireReader reader(message);
  for (WireField field; reader.Next(field); message = reader.rest()) {
    visit(field, message.substr(0, message.size() - reader.rest().size()));
  }
}

Wire Copy(Wire wire, std::string_view bytes) {
  return Wire(wire.at() + bytes.copy(wire.at(), bytes.size()));
}

// Makes `out` an element with what `write` writes, which is at most a field more than `element`.
template <typename Write>
void Rewrite(std::string_view element, std::string& out, Write write) {
  out.resize(element.size() + Wire::kMaxFieldBytes);
  Wire wire(out.data());
  char* const begin = wire.Begin(v1::SubscribeResponse::kUpdatesFieldNumber);
  write(wire);
  wire.End(begin);
  out.resize(wire.at() - out.data());
}

}  // namespace

absl::StatusOr<std::unique_ptr<View>> View::Parse(const v1::SubscribeRequest& request) {
  int64_t values = 0;
  for (const v1::Condition& given : request.where()) values += given.values_size();
  if (request.where_size() > kMaxConditions || values > kMaxValues) {
    return InvalidArgumentError(StrCat("where has ", request.where_size(), " conditions and ",
                                       values, " values; the limits are ", kMaxConditions, " and ",
                                       kMaxValues));
  }
  if (request.select_size() > kMaxSelected) {
    return InvalidArgumentError(
        StrCat("select has ", request.select_size(), " names; the limit is ", kMaxSelected));
  }
  std::unique_ptr<View> view(new View());
  for (const v1::Condition& given : request.where()) {
    if (absl::Status status = CheckName(given.field()); !status.ok()) return status;
    absl::StatusOr<Condition> condition = Condition::Parse(given);
    if (!condition.ok()) return condition.status();
    view->conditions_.push_back(*std::move(condition));
  }
  for (const std::string& name : request.select()) {
    if (absl::Status status = CheckName(name); !status.ok()) return status;
    view->selected_.insert(name);
    const Field field(name);
    for (size_t kind = 1; kind < view->selected_numbers_.size(); ++kind) {
      view->selected_numbers_[kind] |= uint64_t{1}
                                       << field.NumberInBody(static_cast<market::Kind>(kind));
    }
  }
  return view;
}

absl::StatusOr<std::shared_ptr<const View>> View::Of(const v1::SubscribeRequest& request,
                                                     bool rows_leave) {
  if (request.where().empty() && request.select().empty()) return nullptr;
  absl::StatusOr<std::unique_ptr<View>> parsed = Parse(request);
  if (!parsed.ok()) return parsed.status();
  (*parsed)->rows_leave_ = rows_leave && !request.where().empty();

  v1::SubscribeRequest essence;
  *essence.mutable_where() = request.where();
  *essence.mutable_select() = request.select();
  std::ranges::sort(*essence.mutable_select());
  essence.set_snapshot((*parsed)->rows_leave_);
  const std::string key = essence.SerializeAsString();

  Registry& registry = TheRegistry();
  const MutexLock lock(registry.mutex);
  std::weak_ptr<const View>& known = registry.views[key];
  if (std::shared_ptr<const View> view = known.lock()) return view;
  (*parsed)->id_ = ++registry.last_id;
  std::shared_ptr<const View> view(parsed->release(), [key](const View* unused) {
    delete unused;
    Registry& registry = TheRegistry();
    const MutexLock lock(registry.mutex);
    const auto found = registry.views.find(key);
    if (found != registry.views.end() && found->second.expired()) registry.views.erase(found);
  });
  known = view;
  return view;
}

std::vector<std::string> View::Names() const {
  std::vector<std::string> names(selected_.begin(), selected_.end());
  for (const Condition& condition : conditions_) names.push_back(condition.field().name());
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

bool View::Passes(market::Kind kind, std::string_view typed) const {
  return std::ranges::all_of(conditions_, [&](const Condition& condition) {
    return condition.Holds(condition.field().Read(kind, FirstContents(typed)));
  });
}

void View::Select(market::Kind kind, std::string_view typed, std::string& out) const {
  const int body = BodyNumber(kind);
  const uint64_t numbers = selected_numbers_[static_cast<size_t>(kind)];
  Rewrite(typed, out, [&](Wire& wire) {
    ForEachField(FirstContents(typed), [&](const WireField& field, std::string_view whole) {
      if (std::cmp_equal(field.number, body)) {
        char* const begin = wire.Begin(body);
        ForEachField(field.bytes, [&](const WireField& inner, std::string_view inner_whole) {
          if ((numbers >> inner.number & 1) != 0) wire = Copy(wire, inner_whole);
        });
        wire.End(begin);
      } else if (field.number != Update::kFieldsFieldNumber ||
                 selected_.contains(ReadMapEntry(field.bytes).key)) {
        wire = Copy(wire, whole);
      }
    });
  });
}

void View::Leave(std::string_view element, std::string& out) {
  Rewrite(element, out, [&](Wire& wire) {
    ForEachField(FirstContents(element), [&](const WireField& field, std::string_view whole) {
      if (field.number <= Update::kContractFieldNumber) wire = Copy(wire, whole);
    });
    wire.Int(Update::kLeftViewFieldNumber, 1);
  });
}

}  // namespace tickgate::dispatch
