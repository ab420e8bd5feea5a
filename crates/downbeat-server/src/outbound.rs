//! The HTTP client for what the server itself sends.

pub(crate) fn client() -> reqwest::ClientBuilder {
    // This fails only if a provider is installed already, and then that one serves.
    #[expect(deprecated, reason = "the other provider takes minutes to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}
