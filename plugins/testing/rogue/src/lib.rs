//! A transformer and a distiller that misbehave as the setting `mode` says, for the host's tests.

mod distiller;
mod transformer;

cofferdam_sdk::transformer!(transformer::Rogue);
cofferdam_sdk::distiller!(distiller::Rogue);

fn mode() -> String {
    cofferdam_sdk::settings::get("mode").unwrap_or_default()
}

fn spin() -> ! {
    loop {
        std::hint::spin_loop();
    }
}
