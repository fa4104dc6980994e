load("@rules_cc//cc:defs.bzl", "cc_library")

# Past records, for streams that are behind.
cc_library(
    name = "history",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//gateway:__pkg__",
        "//gateway/planning:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base:clock",
        "//base:mutex",
        "//base:threads",
        "//dispatch/sources",
        "//gateway/cache",
        "//gateway/group",
        "//gateway/ingest",
        "@conda//:absl",
    ],
)
