load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//cli:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "feed",
    srcs = glob([
        "*.cc",
        "doctor/*.cc",
    ]),
    hdrs = glob([
        "*.h",
        "doctor/*.h",
    ]),
    deps = [
        "//base:files",
        "//base:values",
        "//cli:command",
        "//cli:selection",
        "//cli:terminal",
        "//gateway/config",
        "//gateway/config:options",
        "//gateway/config:topic_patterns",
        "//gateway/registry",
        "//kafka",
        "//kafka:config",
        "//kafka:record",
        "//market",
        "//market/simulator",
        "//proto:messages",
        "@conda//:absl",
        "@conda//:zlib",
    ],
)
