/// Declares the type of a schema field: it writes one label, and refuses to read any other.
macro_rules! schema {
    ($vis:vis $name:ident = $label:literal) => {
        $crate::model::codes! {
            #[derive(Default)]
            $vis enum $name {
                #[default]
                Current = $label,
            }
        }
    };
}

pub(crate) use schema;
