load("@rules_cc//cc:defs.bzl", "cc_library")

# The schema registry, and Kafka readers that wait for it.
cc_library(
    name = "registry",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//cli/feed:__pkg__",
        "//gateway:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:files",
        "//base:http_get",
        "//base:mutex",
        "//base:text",
        "//base:threads",
        "//gateway/config:options",
        "//kafka",
        "//market",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)
