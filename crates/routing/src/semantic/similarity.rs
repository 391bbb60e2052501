//! Rescales cosine similarity. A model finds any two texts somewhat similar, especially in the same language, so
//! that floor is measured and subtracted.

use skillet_encoder::{add, dot};
use uuid::Uuid;

/// Requests with nothing in common, first English and then Chinese.
pub(super) const UNRELATED: [&str; 24] = [
    "Water the tomato plants on the balcony",
    "What is the square root of a prime?",
    "Find a cheap hotel near the harbour",
    "Explain why the empire fell",
    "Can you help me choose a birthday present",
    "Tell me how long to boil an egg",
    "who won the chess final",
    "I need to sharpen these kitchen knives",
    "Measures the depth of a lake.",
    "how do bees find their way home",
    "Please tune the old piano",
    "Lists the patterns for knitting a scarf.",
    "这幅画是谁画的",
    "帮我把窗帘拉开一点",
    "怎么给小狗洗澡",
    "附近哪里可以修自行车",
    "请解释一下光合作用",
    "我想学习打乒乓球",
    "测量一座桥的长度。",
    "这双鞋有没有大一号的",
    "企鹅为什么不会飞",
    "把旧家具搬到仓库",
    "介绍陶瓷的烧制方法。",
    "奶奶的眼镜找不到了",
];

/// A query's vector, with what is needed to compare it with skills.
pub(crate) struct QueryEmbedding {
    pub vector: Vec<f32>,
    /// The nearest points in the vector index.
    pub hits: Vec<Uuid>,
    /// The query's mean cosine with unrelated English texts, and with unrelated Chinese texts.
    pub(super) floors: [f32; 2],
}

/// Returns the mean vector of the unrelated requests in English, and in Chinese.
pub(super) fn means(unrelated: &[Vec<f32>]) -> [Vec<f32>; 2] {
    let (english, chinese) = unrelated.split_at(UNRELATED.len() / 2);
    [english, chinese].map(|vectors| {
        let mut sum = vec![0.0; vectors[0].len()];
        vectors.iter().for_each(|vector| add(&mut sum, vector));
        sum.into_iter().map(|value| value / vectors.len() as f32).collect()
    })
}

impl QueryEmbedding {
    /// Returns about 0 for an unrelated text and 1 for the same text, whatever the model.
    pub fn similarity(&self, vector: &[f32], chinese_share: f32) -> f32 {
        self.scaled(dot(&self.vector, vector), chinese_share)
    }

    pub fn scaled(&self, cosine: f32, chinese_share: f32) -> f32 {
        let [english, chinese] = self.floors;
        let floor = english + chinese_share * (chinese - english);
        ((cosine - floor) / (1.0 - floor).max(1e-3)).min(1.0)
    }
}
