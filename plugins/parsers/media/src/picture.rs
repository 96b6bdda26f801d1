//! Makes an image one that every provider takes: a PNG or a JPEG of limited size.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cofferdam_sdk::{Claim, Output, Result, Tool};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// Providers scale down a longer side themselves.
const MAX_SIDE: u32 = 1568;
/// A megabyte in Base64.
const MAX_BYTES: usize = 750_000;
const MAX_DECODED_BYTES: u64 = 160 << 20;
const QUALITIES: [u8; 4] = [85, 65, 40, 15];

/// Scale an image.
#[derive(Deserialize, JsonSchema)]
pub struct Picture {
    /// Base64
    content: String,
}

impl Tool for Picture {
    const NAME: &'static str = "image";
    const READ_ONLY: bool = true;

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn call(self) -> Result<Output> {
        let prepared = prepare(crate::decode(self.content)?).map_err(|cause| cause.to_string())?;
        let Prepared { bytes, format, size: (width, height), original } = prepared;
        let (media_type, data) = (format.to_mime_type(), STANDARD.encode(bytes));
        let image = json!({"media_type": media_type, "data": data, "width": width, "height": height});
        Ok(Output::text(json!({"image": image, "original": original}).to_string()))
    }
}

struct Prepared {
    bytes: Vec<u8>,
    format: ImageFormat,
    size: (u32, u32),
    original: (u32, u32),
}

fn prepare(bytes: Vec<u8>) -> ImageResult<Prepared> {
    let format = image::guess_format(&bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let mut limits = image::Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let has_exif = decoder.exif_metadata().is_ok_and(|exif| exif.is_some());
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = DynamicImage::from_decoder(decoder)?;
    let mut original = (image.width(), image.height());
    let is_large = original.0.max(original.1) > MAX_SIDE;
    // A photo's EXIF data can say where it was taken, so an image that has any is encoded again without it.
    if !is_large
        && !has_exif
        && bytes.len() <= MAX_BYTES
        && matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
    {
        return Ok(Prepared { bytes, format, size: original, original });
    }
    if is_large {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    let before = (image.width(), image.height());
    image.apply_orientation(orientation);
    let size = (image.width(), image.height());
    if size != before {
        original = (original.1, original.0);
    }
    let (bytes, format) = encode(image, format != ImageFormat::Jpeg)?;
    Ok(Prepared { bytes, format, size, original })
}

/// Text in a screenshot stays sharp as a PNG, so that is tried first.
fn encode(image: DynamicImage, tries_png: bool) -> ImageResult<(Vec<u8>, ImageFormat)> {
    let (mut bytes, pixels) = (Vec::new(), image.into_rgba8());
    if tries_png {
        let encoder = image::codecs::png::PngEncoder::new(&mut bytes);
        pixels.write_with_encoder(encoder)?;
        if bytes.len() <= MAX_BYTES {
            return Ok((bytes, ImageFormat::Png));
        }
    }
    let on_white = RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels[(x, y)].0.map(u16::from);
        Rgb([red, green, blue].map(|colour| ((colour * alpha + 255 * (255 - alpha)) / 255) as u8))
    });
    for quality in QUALITIES {
        bytes.clear();
        JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(&on_white)?;
        if bytes.len() <= MAX_BYTES {
            break;
        }
    }
    Ok((bytes, ImageFormat::Jpeg))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn png(image: RgbImage) -> Vec<u8> {
        let mut bytes = Vec::new();
        image.write_with_encoder(image::codecs::png::PngEncoder::new(&mut bytes)).unwrap();
        bytes
    }

    #[test]
    fn noise_is_brought_within_both_limits() {
        let mut state = 1u32;
        let noise = RgbImage::from_fn(1600, 800, |_, _| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            Rgb([8, 16, 24].map(|shift| (state >> shift) as u8))
        });
        let prepared = prepare(png(noise)).unwrap();
        assert_eq!(
            (prepared.size, prepared.original, prepared.format),
            ((1568, 784), (1600, 800), ImageFormat::Jpeg)
        );
        assert!(prepared.bytes.len() <= MAX_BYTES);
    }

    #[test]
    fn thin_image_keeps_a_pixel() {
        assert_eq!(prepare(png(RgbImage::new(1, 20_000))).unwrap().size, (1, 1568));
    }
}
