//! Pointers and compactions, over random conversations.

use std::cell::RefCell;
use std::convert::Infallible;

use super::*;

#[derive(Default)]
struct Kept(RefCell<Vec<Redacted>>);

impl Archive for Kept {
    type Error = Infallible;

    fn keep(&self, text: &Redacted) -> Result<String, Infallible> {
        self.0.borrow_mut().push(text.clone());
        Ok(format!("{:08x}", self.0.borrow().len()))
    }

    fn has(&self, _handle: &str) -> bool {
        true
    }
}

fn file(number: usize) -> Redacted {
    Redacted::join((0..40_u32).map(|line| joined!["line ", line, " of file ", number]), "\n")
}

fn push_reads(window: &mut Window, files: &[usize], may_point: bool) {
    let result = |number: &usize| Block::Result { id: "a".into(), text: file(*number), is_error: false };
    let info =
        |number: &usize| ResultInfo { about: joined!["read ", *number], may_point, ..ResultInfo::default() };
    let message = Message { role: Role::User, blocks: files.iter().map(result).collect() };
    window.push(message, files.iter().map(info).collect());
}

fn sent(window: &Window) -> Vec<&str> {
    window.parts().map(|part| part.text.as_str()).collect()
}

#[test]
fn a_repeated_result_points_to_the_first_unless_it_must_be_whole() {
    let mut window = Window::default();
    push_reads(&mut window, &[1, 1, 2], true);
    push_reads(&mut window, &[2], false);
    let pointer = "[Unchanged: the same text as the result of read 1 above.]";
    assert_eq!(sent(&window), [&*file(1), pointer, &*file(2), &*file(2)]);
}

#[test]
fn a_pointer_always_has_its_target_and_a_snapshot_gives_the_same_window() {
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..50 {
        let (mut window, kept) = (Window::default(), Kept::default());
        for _ in 0..12 {
            push_reads(&mut window, &[random.usize(..4), random.usize(..4)], random.bool());
            if random.u8(..4) == 0 {
                let Ok(()) = window.resolve_pointers(&kept);
                let Ok(()) = window.swap_old_results(random.usize(..window.messages().len()), &kept);
            }
            for (position, part) in window.parts().enumerate() {
                let earlier = &sent(&window)[..position];
                assert!(part.points_to.as_ref().is_none_or(|whole| earlier.contains(&whole.as_str())));
            }
            let mut resumed = Window::default();
            window.snapshot().into_iter().for_each(|(message, results)| resumed.push(message, results));
            assert_eq!(resumed.messages(), window.messages());
        }
    }
}
