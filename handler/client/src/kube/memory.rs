//! State that outlives an evaluation. Each user keeps a type of its own here, which nobody else can name.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

type Key = (TypeId, String);

#[derive(Default)]
pub struct Memory(RefCell<HashMap<Key, Rc<dyn Any>>>);

impl Memory {
    /// The one value of this type, which begins as its default.
    pub fn of<T: Default + 'static>(&self) -> Rc<T> {
        self.under("")
    }

    pub fn under<T: Default + 'static>(&self, name: &str) -> Rc<T> {
        let mut all = self.0.borrow_mut();
        let known =
            all.entry((TypeId::of::<T>(), name.into())).or_insert_with(|| Rc::<T>::default());
        Rc::clone(known).downcast().unwrap_or_default()
    }
}
