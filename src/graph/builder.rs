//! Fills a unit's tables without repeating an entry.

use rustc_hash::{FxHashMap, FxHashSet};

use super::unit::{Call, CallId, Expr, ExprId, Span, Text, TypeRef, TypeRefId, Unit, Use};

#[derive(Default)]
pub struct UnitBuilder {
    pub unit: Unit,
    texts: FxHashMap<String, Text>,
    calls: FxHashMap<Call, CallId>,
    exprs: FxHashMap<Expr, ExprId>,
    type_refs: FxHashMap<TypeRef, TypeRefId>,
    type_lists: FxHashMap<Vec<TypeRefId>, Span>,
}

impl UnitBuilder {
    pub fn text(&mut self, text: &str) -> Text {
        if let Some(&known) = self.texts.get(text) {
            return known;
        }
        let start = self.unit.strings.len();
        self.unit.strings.push_str(text);
        let stored = Text(Span::between(start, self.unit.strings.len()));
        self.texts.insert(text.to_owned(), stored);
        stored
    }

    pub fn call(&mut self, call: Call) -> CallId {
        *self.calls.entry(call).or_insert_with(|| {
            self.unit.calls.push(call);
            CallId(self.unit.calls.len() as u32 - 1)
        })
    }

    pub fn expr(&mut self, expr: Expr) -> ExprId {
        *self.exprs.entry(expr).or_insert_with(|| {
            self.unit.exprs.push(expr);
            ExprId(self.unit.exprs.len() as u32 - 1)
        })
    }

    pub fn type_ref(&mut self, ty: TypeRef) -> TypeRefId {
        *self.type_refs.entry(ty).or_insert_with(|| {
            self.unit.type_refs.push(ty);
            TypeRefId(self.unit.type_refs.len() as u32 - 1)
        })
    }

    pub fn type_list(&mut self, types: &[TypeRefId]) -> Span {
        if types.is_empty() {
            return Span::default();
        }
        if let Some(&known) = self.type_lists.get(types) {
            return known;
        }
        let start = self.unit.type_lists.len();
        self.unit.type_lists.extend(types);
        let stored = Span::between(start, self.unit.type_lists.len());
        self.type_lists.insert(types.to_vec(), stored);
        stored
    }

    pub fn code(&mut self, uses: impl IntoIterator<Item = Use>) -> Span {
        let start = self.unit.uses.len();
        let mut seen = FxHashSet::default();
        for found in uses.into_iter().filter(|found| seen.insert(*found)) {
            let facts = self.unit.facts_of(&found);
            self.unit.facts |= facts;
            self.unit.uses.push(found);
        }
        Span::between(start, self.unit.uses.len())
    }
}
