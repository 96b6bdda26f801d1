//! The `retrieve`, `recall` and `close_chat` tools. The `memory` grant covers them, so they claim nothing.

mod close_chat;
mod recall;
mod retrieve;

cofferdam_sdk::tools!(retrieve::Retrieve, recall::Recall, close_chat::CloseChat);

/// Models often fill an argument that they do not need with a blank.
fn given(argument: Option<&str>) -> Option<&str> {
    argument.filter(|text| !text.trim().is_empty())
}
