#pragma once

#include <string>

#include "google/protobuf/message.h"

namespace tickgate::cli {

// Appends the message as one line of JSON, with the proto's field names. It is meant for jq and
// pandas, so unlike protobuf's own JSON it gives integers as numbers, each v1::Value as the value
// itself, and bytes as text ("raw") or, where they are not UTF-8, in base 64 ("raw_base64").
// Fields that are absent and strings that are empty are left out.
// `left_view` appears only if it is true. If the message's fields were `selected`, an enum that is
// not set is left out too.
void AppendJsonLine(const google::protobuf::Message& message, std::string& out,
                    bool selected = false);

// One field, which is not repeated, as it would stand in that JSON.
std::string FieldAsJson(const google::protobuf::Message& message,
                        const google::protobuf::FieldDescriptor& field);

}  // namespace tickgate::cli
