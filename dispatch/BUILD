load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//cli:__subpackages__",
    "//gateway:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "row",
    hdrs = ["row.h"],
    deps = [
        "//kafka:record",
        "//market",
    ],
)

# From a polled batch to the outboxes. Free of gRPC and absl::Mutex, so that TSan can check it.
cc_library(
    name = "dispatch",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["row.h"],
    ),
    deps = [
        ":row",
        "//base:clock",
        "//kafka:record",
        "//market",
        "//proto:messages",
        "@conda//:absl",
    ],
)
