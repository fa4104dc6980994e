// Updates and notices as people read them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "cli/terminal.h"
#include "tickgate/v1/market_data.pb.h"

namespace tickgate::cli {

// "14:30:05.250", with the date before it unless that is today.
std::string FormatMoment(int64_t time_ns, absl::TimeZone zone);
// The title of a column of those. It names the zone, whose abbreviation may differ from row to row.
std::string TimeTitle(std::string_view title, absl::TimeZone zone);

// Writes the message to standard error, after its kind unless it starts with that.
void NoteNotice(const v1::Notice& notice);

// Lays updates out with a column for each of the main typed fields, or, where several topics are
// mixed, as name=value. If fields are `selected`, the columns are those, in that order.
class UpdateTable {
 public:
  UpdateTable(bool mixed_topics, absl::TimeZone zone, std::vector<std::string> selected = {});

  // The lines for the next updates, after the titles if these are the first or the columns change.
  std::string Render(std::span<const v1::Update* const> updates);

 private:
  Table& StartTable(const google::protobuf::Descriptor* body);
  std::vector<std::string> Cells(const v1::Update& update) const;
  // Adds a cell for each column of a main field. Returns those that have no column, as name=value.
  std::vector<std::string> AddMainCells(const v1::Update& update,
                                        std::vector<std::string>& cells) const;

  const bool mixed_topics_;
  const absl::TimeZone zone_;
  const bool selects_;
  std::vector<std::string> selected_;                   // Without those that every table has.
  const google::protobuf::Descriptor* body_ = nullptr;  // The type that the columns are for.
  std::optional<Table> table_;
};

}  // namespace tickgate::cli
