//! cudapack installed outside the checkout.
