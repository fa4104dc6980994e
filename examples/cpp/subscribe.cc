// Prints where each update lies in Kafka, through any loss of a gateway, until it is killed.
#include <iostream>
#include <string_view>

#include "absl/strings/str_split.h"
#include "client/client.h"

using tickgate::client::Client;
namespace v1 = tickgate::v1;

static void PrintGap(const v1::Notice& gap) {
  std::cout << "gap " << gap.topic() << ' ' << gap.partition() << ' ' << gap.first_offset() << ' '
            << gap.end_offset() << std::endl;
}

static absl::Status Follow(const char* gateways, const char* topic, const char* symbols) {
  const auto md = Client::Connect({.gateways = gateways});
  if (!md.ok()) return md.status();
  v1::SubscribeRequest request;
  request.add_topics(topic);
  for (const std::string_view symbol : absl::StrSplit(symbols, ',')) request.add_symbols(symbol);
  auto stream = md->Subscribe(request, {.on_gap = PrintGap});
  if (!stream.ok()) return stream.status();
  std::cout << "subscribed" << std::endl;
  while (const v1::Update* update = stream->Next()) {
    std::cout << update->topic() << ' ' << update->partition() << ' ' << update->offset() << ' '
              << update->symbol() << std::endl;
  }
  return stream->status();
}

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: subscribe ADDR[,ADDR...] TOPIC SYMBOL[,SYMBOL...]\n";
    return 2;
  }
  std::cerr << Follow(argv[1], argv[2], argv[3]) << '\n';
  return 1;
}
