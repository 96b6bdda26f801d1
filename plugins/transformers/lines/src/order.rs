//! Sorts by a number. Each use of the standard sorts adds about 10 kB to a component, so all share this one.

/// The items by ascending key. Those with equal keys keep their order.
pub fn sorted_by<T: Clone>(items: &[T], key: impl Fn(&T) -> f64) -> Vec<T> {
    order(items.iter().map(key).collect()).into_iter().map(|(_, index)| items[index].clone()).collect()
}

#[inline(never)]
fn order(keys: Vec<f64>) -> Vec<(f64, usize)> {
    let mut order: Vec<(f64, usize)> = keys.into_iter().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    order
}
