#include "gateway/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace tickgate::gateway {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Without it OpenSSL would ask at the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

template <typename T>
absl::StatusOr<Owned<T>> ReadPem(const std::string& path, std::string_view what,
                                 T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                 void (*release)(T*)) {
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!text.ok()) return text.status();
  const Owned<BIO> input(BIO_new_mem_buf(text->data(), static_cast<int>(text->size())), BIO_vfree);
  Owned<T> value(read(input.get(), nullptr, NoPassphrase, nullptr), release);
  ERR_clear_error();
  if (value == nullptr) return absl::InvalidArgumentError(absl::StrCat(path, " holds no ", what));
  return value;
}

absl::StatusOr<Owned<X509>> ReadCertificate(const std::string& path) {
  return ReadPem(path, "PEM certificate", PEM_read_bio_X509, X509_free);
}

std::string NameOf(const X509* certificate) {
  std::array<char, 256> common{};
  if (X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, common.data(),
                                common.size()) > 0) {
    return common.data();
  }
  const Owned<GENERAL_NAMES> names(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                                       certificate, NID_subject_alt_name, nullptr, nullptr)),
                                   GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* name = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type == GEN_DNS) {
      return {ASN1_STRING_get0_data(name), ASN1_STRING_get0_data(name) + ASN1_STRING_length(name)};
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Identity> ReadIdentity(const std::string& cert_path, const std::string& key_path) {
  const absl::StatusOr<Owned<X509>> certificate = ReadCertificate(cert_path);
  if (!certificate.ok()) return certificate.status();
  const absl::StatusOr<Owned<EVP_PKEY>> key = ReadPem(
      key_path, "PEM private key without a passphrase", PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key.ok()) return key.status();
  if (X509_check_private_key(certificate->get(), key->get()) != 1) {
    ERR_clear_error();
    return absl::InvalidArgumentError(absl::StrCat(key_path, " is not the key of ", cert_path));
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate->get())) < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the certificate in ", cert_path, " has expired"));
  }
  return Identity{
      .name = NameOf(certificate->get()),
      .may_be_client = X509_check_purpose(certificate->get(), X509_PURPOSE_SSL_CLIENT, 0) == 1};
}

absl::Status CheckAuthority(const std::string& path) { return ReadCertificate(path).status(); }

}  // namespace tickgate::gateway
