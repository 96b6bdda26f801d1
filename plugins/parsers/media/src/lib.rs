//! Parses the images and PDFs that tools attach. The host calls it with no capability, and no model sees its tools.

mod pdf;
mod picture;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

cofferdam_sdk::tools!(picture::Picture, pdf::Pdf);

fn decode(base64: String) -> Result<Vec<u8>, String> {
    STANDARD.decode(base64).map_err(|cause| format!("it is not Base64: {cause}"))
}
